/*
 * arch: all that the unwinder knows of one CPU. Registers go by their DWARF numbers.
 */
#ifndef CONVERT_UNWIND_CPU_ARCH_H
#define CONVERT_UNWIND_CPU_ARCH_H

#include "convert/elf/elf_image.h"
#include "convert/model/jit.h"

#define MAX_REGISTERS 33
#define MAX_PRESERVED 12
#define NO_REGISTER UINT8_MAX

/* How far a function with no unwind information has come with its frame. */
enum frame_shape {
	SHAPE_FRAMED,  /* Nothing else is known of it. */
	SHAPE_BARE,    /* It has pushed nothing, or popped it all. */
	SHAPE_PUSHED,  /* It has pushed the frame pointer, and no more. */
	SHAPE_PADDED,  /* It has pushed one word of padding, and no more. */
	SHAPE_UNCLEAR, /* It may have no frame, and then its caller is not known. */
	SHAPE_CLONED,  /* It is behind the system call that returns in two threads. */
	SHAPE_SIGNAL_RETURN,
	SHAPE_THREAD_ENTRY,
	SHAPE_PLANTED_ENTRY, /* An entry whose first byte stands in for a return address. */
};

enum call_kind { CALL_NONE, CALL_DIRECT, CALL_INDIRECT };

/* A place on the stack, from what a register held where a trace started. */
struct slot {
	enum { FROM_NOWHERE, FROM_SP, FROM_FP } base;
	int64_t offset;
};

/* How far the code after an address could be followed; a later kind is better proof. */
enum trace_kind {
	TRACE_NONE,
	TRACE_GUESS, /* To an indirect jump, or past a call that may never return. */
	TRACE_TO_FRAME_END,
	TRACE_TO_RETURN,
};

struct trace {
	enum trace_kind kind;
	struct slot returns;  /* Where the return address is. */
	struct slot saved_fp; /* Nowhere if the caller's is still in the register. */
	bool may_be_bare;     /* Some way makes a frame, or leaves, without taking one down. */
};

/*
 * A prologue that stores the sp of its function's entry, plus `stored`. The other offsets are from
 * that sp once aligned: (sp + before_mask) & mask.
 */
struct prologue {
	bool stores_sp;
	int64_t stored, before_mask;
	uint64_t mask;
	int64_t slot, sp, lowest_sp;
};

struct arch {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t sp, fp, pc;
	uint8_t link; /* Where a call leaves the return address, or NO_REGISTER for the stack. */
	uint8_t register_count;
	const uint8_t *from_perf; /* By perf's number; NO_REGISTER if we have no use for it. */
	uint8_t perf_count;
	uint8_t preserved[MAX_PRESERVED]; /* What a function saves before use; the fp first. */
	uint8_t preserved_count;
	/* Where return addresses are signed: the sizes that a kernel may have, falling, then 0. */
	const uint8_t *address_sizes;
	const uint16_t *signal_offsets; /* From the sp at a signal return, for each register. */

	/* From the code at `address`, which is a return address or else an interrupted one. */
	enum frame_shape (*shape_at)(const struct elf_image *image, uint64_t address,
				     bool is_return);
	/* The same for generated code, of which there is only the symbol. May be NULL. */
	enum frame_shape (*shape_in)(const struct jit_symbol *symbol, uint64_t offset);
	/* Follows the code from there to its return. May be NULL. */
	struct trace (*trace)(const struct elf_image *image, uint64_t address, bool is_return);
	/* Follows the code from a function's entry to its first jump. May be NULL. */
	struct prologue (*read_prologue)(const struct elf_image *image, uint64_t entry);
	/* True if what lies at `address` looks like the filler between two functions. */
	bool (*is_padding)(const struct elf_image *image, uint64_t address);
	/* The instruction that ends at `address`. A call through a PLT stub is an indirect one. */
	enum call_kind (*call_before)(const struct elf_image *image, uint64_t address,
				      uint64_t *target);
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64;

/* `machine` is as uname gives it, `abi` a PERF_SAMPLE_REGS_ABI_*. NULL if we cannot unwind it. */
const struct arch *arch_find(const char *machine, uint64_t abi);

/* The same for the CPU that an image is for. */
const struct arch *arch_of_image(const struct elf_image *image);

/* True if the code at `address` starts with `pattern`, a string literal. */
#define CODE_IS(image, address, pattern) code_matches(image, address, pattern, sizeof(pattern) - 1)
bool code_matches(const struct elf_image *image, uint64_t address, const char *pattern,
		  size_t size);

/* What 32-bit and 64-bit x86 code have in common. */
struct trace x86_trace(const struct elf_image *image, uint64_t address, bool is_return);
struct prologue x86_read_prologue(const struct elf_image *image, uint64_t entry);
bool x86_is_padding(const struct elf_image *image, uint64_t address);
enum call_kind x86_call_before(const struct elf_image *image, uint64_t address, uint64_t *target);

#endif
