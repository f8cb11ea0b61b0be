/*
 * heuristic: steps out of code that has no unwind information, by following the code to a return or
 * else by the frame pointer. Where the code can be read, a step is taken only if it leads to a
 * call.
 */
#ifndef CONVERT_UNWIND_HEURISTIC_H
#define CONVERT_UNWIND_HEURISTIC_H

#include "convert/unwind/code_place.h"

struct heuristic_step {
	const struct code_view *view;

	/* What the step found. */
	bool reached_entry;
	bool is_planted; /* No call made the address, so it is not named by the byte before it. */
};

enum truncation heuristic_step(struct heuristic_step *step, struct frame_state *state);

/* True if a frame at this location, with no unwind information and no caller, is where its thread
 * started. */
bool heuristic_is_entry(struct rules *rules, struct location location);

#endif
