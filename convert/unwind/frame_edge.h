/*
 * frame_edge: finds the caller of a JIT function on x86-64 by running its next instructions on the
 * sample's registers and stack, up to its return or until it has made its frame. That also finds a
 * return address that is held in a register while arguments are pushed or dropped. Both ways of
 * each branch are tried, and none goes past a call.
 */
#ifndef CONVERT_UNWIND_FRAME_EDGE_H
#define CONVERT_UNWIND_FRAME_EDGE_H

#include "convert/unwind/code_place.h"

enum edge {
	EDGE_UNKNOWN,
	EDGE_FAR,   /* The code is neither about to make a frame nor about to leave. */
	EDGE_FOUND, /* The state is now the caller's. */
};

/* For an interrupted function at `place`: generated code, or one of V8's builtins. */
enum edge frame_edge_step(const struct code_view *view, const struct code_place *place,
			  struct frame_state *state);

#endif
