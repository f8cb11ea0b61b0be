/*
 * x86_decode: splits one x86 instruction into its fields. It knows the size of all that compilers
 * emit, and the meaning of none.
 */
#ifndef CONVERT_UNWIND_CPU_X86_DECODE_H
#define CONVERT_UNWIND_CPU_X86_DECODE_H

#include "libutil/base.h"

/* Registers go by their numbers in instructions. */
enum { X86_SP = 4, X86_BP = 5, X86_ABSOLUTE = 16, X86_INDEXED };

struct x86_instruction {
	uint8_t size;
	uint16_t opcode; /* The high byte is its map: 1 for those behind 0x0f. */
	uint8_t reg;	 /* The register operand, or more of the opcode. */
	uint8_t base;	 /* The other operand: a register, or one that points to memory. */
	bool in_memory;
	int32_t displacement;
	int32_t immediate;
};

/* False if the bytes are no instruction, or one after which a program does not go on. */
bool x86_decode(struct span code, bool is_64_bit, struct x86_instruction *out);

#endif
