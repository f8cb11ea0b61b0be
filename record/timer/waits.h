/*
 * waits: --off-cpu for the timer sampler. It records what a thread is doing at each tick as if it
 * had switched just then, so a wait is true to a tick, and short waits are true on average.
 */
#ifndef RECORD_TIMER_WAITS_H
#define RECORD_TIMER_WAITS_H

#include "record/timer/followed.h"

/* The thread has `used` so much CPU time since its last poll. */
void waits_book(struct followed_thread *thread, uint64_t used, uint64_t elapsed);
/* `in_call` are the program's registers if the thread is finishing a transfer for us, or NULL. */
void waits_observe(struct followed *followed, struct followed_thread *thread,
		   enum presence presence, const struct registers *in_call);

#endif
