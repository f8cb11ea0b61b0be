/*
 * flat: counts a run of samples that have only their fixed fields, straight from their records.
 * The profile ends up as if its sink had been given each one, in a third of the time.
 */
#ifndef CONVERT_PROFILE_FLAT_H
#define CONVERT_PROFILE_FLAT_H

#include "convert/profile/profile.h"

static inline bool event_is_flat(const struct event *event)
{
	return !event->layout.has_tail && !event->is_off_cpu;
}

/*
 * Counts the samples that `records` start with, while they are of the first one's event and not
 * from before `start_time`, and returns how many. That event is flat, and the profile is not split.
 */
size_t flat_count(struct profile *profile, const struct record *records, size_t count,
		  uint64_t start_time);

#endif
