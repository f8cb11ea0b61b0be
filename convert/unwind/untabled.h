/*
 * untabled: steps out of code that has no unwind table, by following the code to a return or
 * else by the frame pointer. Where the code can be read, a step is taken only if it leads to a
 * call.
 */
#ifndef CONVERT_UNWIND_UNTABLED_H
#define CONVERT_UNWIND_UNTABLED_H

#include "convert/unwind/rules.h"

struct untabled_step {
	struct rules *rules;
	struct process *process;
	uint64_t time;

	/* What the step found. */
	bool reached_entry;
	bool is_planted; /* No call made the address, so it is not named by the byte before it. */
};

enum cut untabled_step(struct untabled_step *step, struct frame_state *state);

/* True if a frame at this location, with no table and no caller, is where its thread started. */
bool untabled_is_entry(struct rules *rules, struct location location);

#endif
