/*
 * pace: when the ticks come, and what the samples that they yield weigh.
 */
#ifndef RECORD_TIMER_PACE_H
#define RECORD_TIMER_PACE_H

#include "record/sampler/sampling.h"

struct pace {
	uint64_t wanted; /* The mean time between ticks. */
	uint64_t period; /* The same, or longer if ticks cost too much. */
	uint64_t due;
	bool is_chosen; /* By the user, and so left alone. */
	bool has_told;
	unsigned short random[3];
	/* Of the ticks since the last review. */
	unsigned ticks;
	uint64_t own_cpu_time;
	uint64_t last_cost;
};

/* Says so if the rate that was asked for is too high. */
void pace_init(struct pace *pace, const struct sampling *sampling);
/* Sets `due`. */
void pace_next(struct pace *pace, uint64_t now);

/*
 * A thread's account. A tick that finds it running stands for the time since the tick before, which
 * is right on average even if it lives for less than that. What it has used beyond or short of its
 * samples is added bit by bit, so that they sum to its CPU time. All zeros is a new thread's.
 */
struct account {
	uint64_t cpu_time; /* As of the last poll. */
	int64_t unsampled;
};

/* 0 if the thread has had more than its share. */
uint64_t account_draw(struct account *account, uint64_t interval);
/* Returns the CPU time that it has used since the last call, which was `interval` ago. */
uint64_t account_update(struct account *account, uint64_t cpu_time, uint64_t interval);

#endif
