/*
 * go_chain: frame pointers in Go code. A function that has no frame hides its caller from them, but
 * the call before the next return address often names it.
 */
#ifndef CONVERT_UNWIND_GO_CHAIN_H
#define CONVERT_UNWIND_GO_CHAIN_H

#include "convert/unwind/code_place.h"

/* False unless the frame at `index` is of a Go function. `place` may be NULL. */
bool go_function_of(const struct code_view *view, const struct stack *stack, size_t index,
		    struct code_place *place, struct go_function *out);

/*
 * Adds the part of a sample's callchain that the kernel read from `fp` on. False if its walk from
 * `first`, the sample's own state, did not pass through there.
 */
bool go_chain_append(const struct code_view *view, const struct frame_state *first, uint64_t fp,
		     struct span callchain, struct stack *stack);

/*
 * The frames above `from` came by frame pointers. Adds those that they passed over, and drops all
 * from where the next is not known, which is then the result.
 */
enum truncation go_chain_mend(const struct code_view *view, struct stack *stack, size_t from);

/* The same for the frame at `index` alone, which must be the last but one. False if it is not
 * known. */
bool go_chain_mend_one(const struct code_view *view, struct stack *stack, size_t index);

/* True if the stack ends where a preempted goroutine entered the scheduler, and gave up its thread.
 */
bool go_ends_in_scheduler(const struct code_view *view, const struct stack *stack);

#endif
