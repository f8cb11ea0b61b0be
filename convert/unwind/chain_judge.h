/*
 * chain_judge: tells from the unwind information whether the kernel's walk by frame pointers was
 * complete. It was if it reached the thread's entry, and no function on the way lacked a frame.
 */
#ifndef CONVERT_UNWIND_CHAIN_JUDGE_H
#define CONVERT_UNWIND_CHAIN_JUDGE_H

#include "convert/unwind/code_place.h"

struct chain_judge {
	struct rules *rules;
	VECTOR(uint8_t) links; /* An enum link for each location. */
};

void chain_judge_init(struct chain_judge *judge, struct rules *rules);
void chain_judge_deinit(struct chain_judge *judge);

/* `stack` holds the sample's callchain. Sets its `truncated_in` if a binary is to blame. */
enum truncation chain_judge_stack(struct chain_judge *judge, const struct resolved *sample,
				  struct stack *stack);
/* The same, where only the frames above `from` came by frame pointers. */
enum truncation chain_judge_from(struct chain_judge *judge, const struct code_view *view,
				 struct stack *stack, size_t from);

#endif
