/*
 * frames: what a Go function's frame is at an address, and what it does with its stack.
 */
#ifndef CONVERT_GO_FRAMES_H
#define CONVERT_GO_FRAMES_H

#include "convert/go/pclntab.h"

enum go_role {
	GO_PLAIN,
	GO_OUTERMOST,  /* It starts a goroutine, a thread or the scheduler. */
	GO_INTERRUPTS, /* A signal handler made it look as if its caller had called it. */
	GO_SWITCHES,   /* It moves to another stack, and keeps its frame pointer. */
	GO_DEAD_END,   /* It runs on another stack than its caller, with no way back. */
	GO_CALLS_BACK, /* C calls it, and it moves to a goroutine's stack. */
};

struct go_frame {
	uint32_t size; /* Without a return address that the call pushed. */
	uint8_t role;
};

/* False unless the address is in the code of a Go function. */
bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *out);

/* True if the function sets up a frame at all. */
bool go_makes_frame(const struct go_table *table, const struct go_function *function);

/* The function in which a closure is written, if that lies just before it. */
bool go_closure_parent(const struct go_table *table, const struct go_function *closure,
		       struct go_function *out);

#endif
