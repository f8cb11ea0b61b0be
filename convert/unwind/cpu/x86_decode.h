/*
 * x86_decode: splits one x86 instruction into its fields. It knows the size of all that compilers
 * emit, and the meaning of none.
 */
#ifndef CONVERT_UNWIND_CPU_X86_DECODE_H
#define CONVERT_UNWIND_CPU_X86_DECODE_H

#include "libutil/base.h"

/* Registers go by their numbers in instructions. */
enum { X86_SP = 4, X86_BP = 5, X86_ABSOLUTE = 16, X86_INDEXED };

/* The opcodes that move the stack pointer or the program counter. */
enum {
	X86_PUSH = 0x50,
	X86_POP = 0x58,
	X86_PUSH_WORD = 0x68,
	X86_PUSH_BYTE = 0x6a,
	X86_WITH_WORD = 0x81, /* Arithmetic with a constant; `reg` says which. */
	X86_WITH_BYTE = 0x83,
	X86_EXCHANGE = 0x87,
	X86_STORE = 0x89,
	X86_LOAD = 0x8b,
	X86_LOAD_ADDRESS = 0x8d,
	X86_POP_MEMORY = 0x8f,
	X86_PUSH_FLAGS = 0x9c,
	X86_POP_FLAGS = 0x9d,
	X86_RETURN_AND_POP = 0xc2,
	X86_RETURN = 0xc3,
	X86_LEAVE = 0xc9,
	X86_CALL = 0xe8,
	X86_JUMP = 0xe9,
	X86_JUMP_SHORT = 0xeb,
	X86_INDIRECT = 0xff, /* `reg` says what is done with the operand. */
};
enum { X86_WITH_ADD = 0, X86_WITH_AND = 4, X86_WITH_SUBTRACT = 5, X86_WITH_COMPARE = 7 };
enum { X86_INDIRECT_CALL = 2, X86_INDIRECT_JUMP = 4, X86_INDIRECT_PUSH = 6 };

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

/* A conditional one. */
static inline bool x86_is_branch(uint16_t opcode)
{
	return opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || opcode >> 2 == 0xe0 >> 2;
}

#endif
