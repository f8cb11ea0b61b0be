/*
 * function_bounds: where functions start and end, by .eh_frame, which even a stripped file keeps.
 */
#ifndef CONVERT_ELF_FUNCTION_BOUNDS_H
#define CONVERT_ELF_FUNCTION_BOUNDS_H

#include "convert/elf/elf_image.h"
#include "libutil/binary/symtab.h"

/* Adds a symbol with an empty name for each function that has unwind information. */
void function_bounds_load(struct symtab *bounds, const struct elf_image *image);

#endif
