/*
 * counting: what samples add up to, and the queue in which they wait to be added.
 */
#ifndef CONVERT_PROFILE_COUNTING_H
#define CONVERT_PROFILE_COUNTING_H

#include "libutil/table.h"

struct weight {
	uint64_t samples;
	uint64_t period;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
	sum->samples += more.samples;
	sum->period = saturating_add(sum->period, more.period);
}

/* The part of a wait that goes on has a period and no sample. */
static inline bool weight_is_none(struct weight weight)
{
	return !weight.samples && !weight.period;
}

#define PROFILE_QUEUE_LENGTH 128

/* Samples without stacks, which wait to be counted by address together. */
struct profile_queue {
	struct key locations[PROFILE_QUEUE_LENGTH];
	struct key buckets[PROFILE_QUEUE_LENGTH]; /* So far without their location. */
	struct weight weights[PROFILE_QUEUE_LENGTH];
	size_t count;
};

#endif
