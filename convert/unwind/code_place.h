/*
 * code_place: what the code at an address says, for a step that unwind information cannot make.
 */
#ifndef CONVERT_UNWIND_CODE_PLACE_H
#define CONVERT_UNWIND_CODE_PLACE_H

#include "convert/unwind/rules.h"

/* The process that is being unwound, at the time of its sample. */
struct code_view {
	struct rules *rules;
	struct process *process;
	uint64_t time;
	uint64_t signature_bits; /* As in struct frame_state. */
};

struct code_place {
	struct location location;
	struct build *build; /* These two are NULL if its bytes are not at hand. */
	const struct elf_image *image;
	uint64_t address; /* In the image. */
};

struct code_place code_place_of(struct rules *rules, struct location location);
/* For a return address, the place is that of the address itself, found through its call. */
struct code_place code_place_at(const struct code_view *view, uint64_t address, bool is_return);

/* The name of generated code, or NULL if there is none so far. */
const struct jit_symbol *code_place_symbol(const struct rules *rules,
					   const struct code_place *place);

/* Follows the code from there to its return. */
struct trace code_place_trace(struct rules *rules, const struct arch *arch,
			      const struct code_place *place, bool is_return);

/* What is known of a word that may be the return address of the function at `place`. */
enum verdict {
	NOT_A_RETURN,
	CALLS_ELSEWHERE, /* It follows a call of some other function. */
	MAY_CALL_HERE,
	CALLS_HERE, /* Or a function that starts not far before. */
};

enum verdict code_place_judge(const struct code_view *view, const struct arch *arch,
			      const struct code_place *place, uint64_t word, uint64_t *target);

#endif
