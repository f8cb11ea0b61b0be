/*
 * weights: how much CPU time a sample stands for. The time since its thread's last sample will not
 * do: a thread may have only one, or none. So a sample weighs what samples have lately been worth,
 * and what its thread has used beyond or short of that is settled bit by bit.
 */
#ifndef RECORD_TIMER_WEIGHTS_H
#define RECORD_TIMER_WEIGHTS_H

#include "libutil/base.h"

/* Lately, over all threads; the two differ as ticks are missed. All zeros knows nothing yet. */
struct worth {
	uint64_t cpu_time;
	uint64_t tick_time; /* Of the ticks that found a thread running. */
};

/* All zeros is a new thread's. */
struct account {
	uint64_t cpu_time; /* As of its last poll. */
	int64_t unsampled;
};

/* What a poll has found. */
struct usage {
	uint64_t cpu_time;
	uint64_t elapsed; /* Since the thread's last poll. */
	uint64_t period;  /* The mean time between its polls. */
	bool is_running;
};

struct booking {
	uint64_t used;	 /* Since the last poll. */
	uint64_t weight; /* 0 if there is to be no sample. */
};

struct booking weights_book(struct worth *worth, struct account *account,
			    const struct usage *usage);

#endif
