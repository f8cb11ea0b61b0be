/*
 * unwinder: makes a sample's stack from its callchain, its registers and its stack copy.
 * A stack is complete only if it reached the thread's entry; any other says why it did not.
 */
#ifndef CONVERT_UNWIND_UNWINDER_H
#define CONVERT_UNWIND_UNWINDER_H

#include "convert/unwind/chain_judge.h"
#include "convert/unwind/sites.h"

struct unwinder {
	struct sites sites;
	struct rules rules;
	struct chain_judge judge;
	bool has_sought_machine;
	const struct arch *by_abi[PERF_SAMPLE_REGS_ABI_64 + 1];
};

void unwinder_init(struct unwinder *unwinder, struct model *model);
void unwinder_deinit(struct unwinder *unwinder);

/* True if we can unwind stack copies of the recording's CPU. */
bool unwinder_knows_machine(struct unwinder *unwinder);

static inline bool event_has_stacks(const struct event *event)
{
	return event->is_off_cpu ||
	       (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
}

/* These replace `stack`. The sample must have a tail. */
void unwinder_sample(struct unwinder *unwinder, const struct resolved *sample, struct stack *stack);
void unwinder_wait(struct unwinder *unwinder, struct process *process,
		   const struct note_record *note, struct stack *stack);

#endif
