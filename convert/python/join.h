/*
 * join: puts Python frames into a native stack, each run of them in place of the call of the
 * evaluator that ran it. Frames that do not fit the stack are never joined.
 */
#ifndef CONVERT_PYTHON_JOIN_H
#define CONVERT_PYTHON_JOIN_H

#include "convert/model/resolved.h"

/* One call of the evaluator. */
struct python_call {
	uint64_t stack_address; /* Inside its native frame, or 0. */
	size_t end;		/* Its frames end here, and start where the last call's end. */
};

/* Both lists run from the leaf. All zeros is empty. */
struct python_frames {
	VECTOR(uint64_t) offsets; /* As interpreted.h has them. */
	VECTOR(struct python_call) calls;
	bool lacks_root;
};

struct joiner {
	struct model *model;
	struct table roles;    /* Of the places in interpreters that stacks have had. */
	VECTOR(size_t) places; /* For each call that has one, the index of its native frame. */
	struct stack joined;
};

void python_frames_deinit(struct python_frames *frames);
void joiner_init(struct joiner *joiner, struct model *model);
void joiner_deinit(struct joiner *joiner);

/* `evaluator` is its first byte, or all zeros. False, and no change, if they do not fit.
 */
bool joiner_join(struct joiner *joiner, struct location evaluator,
		 const struct python_frames *frames, struct stack *stack);
/* True if the stack has a frame of the evaluator. */
bool joiner_sees_evaluator(struct joiner *joiner, struct location evaluator,
			   const struct stack *stack);
/* Adds an outermost frame that stands in for others. */
void joiner_mark(struct joiner *joiner, const char *name, struct stack *stack);

#endif
