/*
 * attach: puts counters on running processes and threads, and tells when those have ended.
 * Every thread gets the sideband, even if only one is sampled, as any of them may map code.
 */
#ifndef RECORD_ATTACH_H
#define RECORD_ATTACH_H

#include "record/drain.h"

struct attached {
	uint32_t pid;
	uint32_t tid; /* 0 for the whole process. */
	uint64_t start_ticks;
};

/* All zeros is attached to nothing. */
struct attach {
	const struct machine *machine;
	VECTOR(struct attached) targets;
	size_t ended_count; /* So many targets, from the first, are known to have ended. */
	size_t thread_count;
};

/* Fails if none of -p and -t is there. Call attach_deinit() whatever the outcome. */
MUST_CHECK struct error *attach_find(struct attach *attach, const struct machine *machine,
				     const struct options *options);
void attach_deinit(struct attach *attach);

/* Opens the counters, and makes the processes unread. */
MUST_CHECK struct error *attach_open(const struct attach *attach, struct drain *drain);
bool attach_samples(const struct attach *attach, uint32_t pid, uint32_t tid);
bool attach_has_ended(struct attach *attach);

#endif
