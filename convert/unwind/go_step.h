/*
 * go_step: steps out of Go code by its frame sizes, as far as the stack copy goes.
 */
#ifndef CONVERT_UNWIND_GO_STEP_H
#define CONVERT_UNWIND_GO_STEP_H

#include "convert/unwind/code_place.h"

/*
 * The frame is the last of `stack`. With TRUNCATION_GO_STACK, the state's fp is known only if it
 * leads on to the other stack.
 */
enum truncation go_step(const struct code_view *view, struct go_frame frame, struct stack *stack,
			struct frame_state *state);

#endif
