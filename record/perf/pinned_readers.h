/*
 * pinned_readers: a reader for each CPU that is sampled. There is none until an interpreter is
 * seen, and samples wake them only while there is one.
 */
#ifndef RECORD_PERF_PINNED_READERS_H
#define RECORD_PERF_PINNED_READERS_H

#include "record/perf/counters.h"
#include "record/perf/pinned_reader.h"

/* All zeros has none. */
struct pinned_readers {
	VECTOR(struct pinned_reader *) list;
	struct table by_ring; /* The same, by the descriptor of their ring. */
	struct last_switches switches;
	bool has_started;
	bool is_on;
	int wake_fd;
	size_t counters_told;
	uint64_t needed_at;
	struct buffer notes;
};

/* Hands over their last notes, and ends them. It must follow any pinned_readers_poll(). */
void pinned_readers_finish(struct pinned_readers *readers, struct capture *capture);

/* Starts or stops them as needed, and hands over their notes. True if pinned_readers_fd() changed.
 */
bool pinned_readers_poll(struct pinned_readers *readers, const struct counters *counters,
			 struct capture *capture);
/* What to wait on in place of a ring's descriptor. */
int pinned_readers_fd(const struct pinned_readers *readers, int ring_fd);
/* Call after that has become readable. */
void pinned_readers_acknowledge(const struct pinned_readers *readers);

#endif
