/*
 * pinned_reader: a thread that each sample on its CPU wakes, so that it preempts the sampled thread
 * and can read that thread's Python frames as they were. It keeps them only if it can show that the
 * thread was stopped at once, and stayed out until the read had ended.
 */
#ifndef RECORD_PERF_PINNED_READER_H
#define RECORD_PERF_PINNED_READER_H

#include "record/capture/capture.h"
#include "record/perf/kernel/last_switches.h"
#include "record/perf/kernel/ring.h"

/* All that it points to outlives the reader. */
struct pinned_settings {
	int cpu;
	const struct ring
		*ring; /* It only looks at the records; emptying it is the caller's job. */
	const struct sample_layout *layout;
	const char *proc;
	struct python *python;
	struct last_switches *switches;
	int wake_fd; /* An eventfd, to be told when the ring is due to be emptied. */
};

struct pinned_reader;

/* NULL if no thread of ours can run on that CPU. */
struct pinned_reader *pinned_reader_create(const struct pinned_settings *settings);
void pinned_reader_destroy(struct pinned_reader *reader);

/* Has the samples of a counter of its CPU, and of all its copies, wake it; or no longer. */
void pinned_reader_listen(struct pinned_reader *reader, int counter_fd, bool is_on);
/* Exchanges an empty buffer for the notes that it has made. */
void pinned_reader_take(struct pinned_reader *reader, struct buffer *notes);

#endif
