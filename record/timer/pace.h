/*
 * pace: when the ticks come.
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
	uint64_t reviewed_at;
	unsigned ticks; /* Since then. */
	uint64_t own_cpu_time;
	uint64_t last_cost;
};

/* Says so if the rate that was asked for is too high. */
void pace_init(struct pace *pace, const struct sampling *sampling);
/* Sets `due`. */
void pace_next(struct pace *pace, uint64_t now);
/*
 * For the time that we have kept a thread from running. That is longer for a new thread's sample,
 * which would else be worth less than an old one's.
 */
void pace_put_off(struct pace *pace, uint64_t time);

#endif
