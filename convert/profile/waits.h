/*
 * waits: follows each thread through switch records, and reports each span that it was blocked.
 * A wait gets only a stack that is known to be its own: the one taken as the thread switched
 * out, or one read wholly inside the wait.
 */
#ifndef CONVERT_PROFILE_WAITS_H
#define CONVERT_PROFILE_WAITS_H

#include "convert/model/sweep.h"
#include "convert/profile/filter.h"

struct wait {
	struct thread *thread;
	uint32_t cpu;
	uint64_t from, to;
	uint64_t since;		   /* When it began, even if the recording had not. */
	const struct stack *stack; /* NULL if it was not caught. */
	bool goes_on;
};

/* Summed over the threads and the time that pass the filters. */
struct thread_times {
	uint64_t running, blocked, preempted;
};

struct waits {
	struct model *model;
	const struct filter *filter;
	struct error *(*report)(void *context, const struct wait *wait);
	void *context;
	struct table threads;
	struct stack unwanted;
	bool is_sharing;
	struct thread_times times;
	uint64_t distrust_until; /* Switch records were being lost until then. */
	uint64_t abandoned;	 /* Waits whose end may have been among them. */
};

void waits_init(struct waits *waits, struct model *model, const struct filter *filter,
		struct error *(*report)(void *context, const struct wait *wait), void *context);
void waits_deinit(struct waits *waits);

/* Takes in any record but a sample, before the model does. */
MUST_CHECK struct error *waits_apply(struct waits *waits, const struct record *record);

/* Where to put the stack of a thread that is about to switch out. */
NEVER_NULL struct stack *waits_next_stack(struct waits *waits, uint32_t tid, uint64_t time);
/* Where to put a stack that was read from a blocked thread; NULL if it is of no use. */
struct stack *waits_read_stack(struct waits *waits, const struct note_record *note);

/* Reports all that is open, as far as it has come, and leaves it open. */
MUST_CHECK struct error *waits_share(struct waits *waits, uint64_t time);
/* Starts the sums anew, and lists the stacks that may yet be reported. */
void waits_restart(struct waits *waits, struct kept_stacks *kept);

/* Ends all that is still open. */
MUST_CHECK struct error *waits_finish(struct waits *waits, uint64_t time);

#endif
