/*
 * counting: the steps that add one sample to a profile, for its sink and for flat runs.
 */
#ifndef CONVERT_PROFILE_COUNTING_H
#define CONVERT_PROFILE_COUNTING_H

#include "convert/profile/profile.h"

/* Empties the queue into the counts. */
void profile_count_queued(struct profile *profile);

/* A bucket's key, so far without its stack. */
static inline struct key profile_key(struct profile *profile, uint32_t event, uint32_t slot,
				     struct thread *thread)
{
	return key_pair((uint64_t)event << 32 | slot, (uint64_t)profile_context_of(profile, thread)
							      << 32);
}

/* True if such buckets are kept in `plain`. */
static inline bool profile_is_plain(const struct profile *profile, struct key key)
{
	return !key.high && !key.low && !profile->needs.by;
}

static inline void profile_add_idle(struct profile *profile, uint32_t event,
				    const struct thread *thread, struct location location,
				    uint64_t period)
{
	if (!thread->tid && binary_is_in_kernel(location.binary))
		profile_tally(profile, event)->idle_period += period;
}

/* For a sample whose stack is not kept. */
static inline __attribute__((always_inline)) void profile_add_leaf(struct profile *profile,
								   struct key key,
								   struct location location,
								   struct weight weight)
{
	struct profile_queue *queue = &profile->queue;
	if (profile->needs.addresses) {
		queue->locations[queue->count] = location_key(location);
		queue->buckets[queue->count] = key;
		queue->weights[queue->count] = weight;
		if (++queue->count == PROFILE_QUEUE_LENGTH)
			profile_count_queued(profile);
		return;
	}
	const uint32_t whole = model_whole_binary(profile->model, location.binary);
	if (profile_is_plain(profile, key)) {
		while (profile->plain.count <= whole)
			VECTOR_PUSH(&profile->plain, (struct weight){ 0 });
		weight_add(&profile->plain.items[whole], weight);
	} else {
		key.low |= whole;
		weight_add(table_ensure(&profile->buckets, key), weight);
	}
}

#endif
