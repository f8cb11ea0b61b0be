/*
 * elf_dynamic: the dynamic symbols as the loader finds them, for a file without section headers.
 */
#ifndef CONVERT_ELF_ELF_DYNAMIC_H
#define CONVERT_ELF_ELF_DYNAMIC_H

#include "convert/elf/elf_image.h"

/* The data lasts as long as the image. */
struct elf_dynamic {
	Elf_Data *symbols;  /* NULL if there are none. */
	Elf_Data *versions; /* May be NULL. */
	struct span names;
};

struct elf_dynamic elf_dynamic_find(const struct elf_image *image);

#endif
