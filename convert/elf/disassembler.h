/*
 * disassembler: instructions as text, by Capstone, which is loaded only when it is needed.
 */
#ifndef CONVERT_ELF_DISASSEMBLER_H
#define CONVERT_ELF_DISASSEMBLER_H

#include "convert/elf/elf_image.h"

struct disassembler;

struct instruction {
	size_t size;
	char *text;	 /* The caller frees it. */
	uint64_t target; /* Of a direct call or jump; else 0. */
};

/* The error says why there is none for the image's CPU. */
MUST_CHECK struct error *disassembler_create(const struct elf_image *image,
					     struct disassembler **out);
void disassembler_destroy(struct disassembler *disassembler); /* Accepts NULL. */

static inline void disassembler_destroyp(struct disassembler **disassembler)
{
	disassembler_destroy(*disassembler);
}

/* Decodes the start of `code`, which lies at `address`. False if Capstone does not know it. */
bool disassembler_decode(struct disassembler *disassembler, struct span code, uint64_t address,
			 struct instruction *out);

#endif
