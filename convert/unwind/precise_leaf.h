/*
 * precise_leaf: fits a precise address to a stack that was walked from the registers. Those are of
 * the interrupt, some instructions later, and a call or a return may lie in between.
 */
#ifndef CONVERT_UNWIND_PRECISE_LEAF_H
#define CONVERT_UNWIND_PRECISE_LEAF_H

#include "convert/model/resolved.h"
#include "convert/unwind/code_place.h"

/*
 * For a sample in user space and a stack with frames. Afterwards the first frame is the one that
 * the caller is to replace with the sample's address.
 */
void precise_leaf_fit(struct rules *rules, const struct arch *arch, const struct resolved *sample,
		      struct stack *stack);

#endif
