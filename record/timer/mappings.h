/*
 * mappings: a process's code mappings as the recording has them. Nobody tells us of a change, so
 * they are checked at each sample, while the thread cannot leave the code that its stack points to.
 */
#ifndef RECORD_TIMER_MAPPINGS_H
#define RECORD_TIMER_MAPPINGS_H

#include "record/timer/records.h"

struct known_mapping {
	struct mmap_record mmap; /* It owns the path. */
	uint64_t changed_at; /* The ctime of that path, which tells a file rewritten in place. */
	uint64_t checked_at; /* The count of faults when we last looked at that. */
};

/* All zeros knows none. */
struct mappings {
	VECTOR(struct known_mapping) list; /* By address. */
	uint64_t faults;
};

void mappings_deinit(struct mappings *mappings);

/* Where a thread is. */
struct position {
	uint64_t ip;
	struct span stack;
	uint64_t faults; /* Of its whole process, so far. */
};

/* Each records the mappings that are new. The second reads them only if there may be any. */
void mappings_read(struct mappings *mappings, struct records *records, struct task_id task,
		   uint64_t faults);
void mappings_update(struct mappings *mappings, struct records *records, struct task_id task,
		     const struct position *position);

#endif
