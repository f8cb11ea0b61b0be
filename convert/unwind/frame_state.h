/*
 * frame_state: the registers of one frame, and the copy of the stack that they point into.
 */
#ifndef CONVERT_UNWIND_FRAME_STATE_H
#define CONVERT_UNWIND_FRAME_STATE_H

#include <endian.h>

#include "convert/model/resolved.h"
#include "convert/unwind/cpu/arch.h"

#define RED_ZONE_SIZE 128

struct frame_state {
	const struct arch *arch;
	uint64_t registers[MAX_REGISTERS];
	uint64_t known;	 /* A bit for each register. */
	bool is_return;	 /* The pc is a return address, and not where the thread was interrupted. */
	bool tracks_all; /* Else only the fp is restored, which is all that most walks need. */
	uint64_t fp_depth; /* Not 0 if the last rule had the fp saved this far below the sp. */
	uint64_t bare_sp;  /* At this sp, the function is known to have no frame yet. */
	uint64_t signature_bits; /* Those of a return address that are no part of the address. */
	struct span copy;
	uint64_t copy_start;
	enum truncation copy_end; /* What a read just past the stack copy means. */
};

static inline bool frame_knows(const struct frame_state *state, uint64_t number)
{
	return number < MAX_REGISTERS && (state->known >> number & 1);
}

static inline void frame_set(struct frame_state *state, unsigned number, uint64_t value)
{
	state->registers[number] = state->arch->word_size == 4 ? (uint32_t)value : value;
	state->known |= UINT64_C(1) << number;
}

static inline void frame_forget(struct frame_state *state, unsigned number)
{
	state->known &= ~(UINT64_C(1) << number);
}

/* Reads a word of the stack. Every CPU that we unwind is little-endian. */
static inline enum truncation frame_read(const struct frame_state *state, uint64_t address,
					 uint64_t *value)
{
	/* Beyond the default limit of a stack's size, it is another stack. */
	const uint64_t offset = address - state->copy_start, largest_stack = 8 * MIB;
	if (offset >= state->copy.size || state->copy.size - offset < state->arch->word_size) {
		if (offset < largest_stack)
			return state->copy_end;
		return -offset <= RED_ZONE_SIZE ? TRUNCATION_RED_ZONE : TRUNCATION_OTHER_STACK;
	}
	if (state->arch->word_size == sizeof(uint64_t)) {
		memcpy(value, state->copy.data + offset, sizeof(*value));
		*value = le64toh(*value);
	} else {
		uint32_t word;
		memcpy(&word, state->copy.data + offset, sizeof(word));
		*value = le32toh(word);
	}
	return TRUNCATION_NONE;
}

/* Moves to the caller. */
static inline void frame_return(struct frame_state *state, uint64_t address, uint64_t sp)
{
	frame_set(state, state->arch->pc, address & ~state->signature_bits);
	frame_set(state, state->arch->sp, sp);
	state->is_return = true;
}

#endif
