/*
 * open_waits: for --keep-last with --off-cpu, what each thread is doing as the window begins.
 * It is kept as the records that it came in: the last switch and, for a wait, any stack.
 */
#ifndef RECORD_OPEN_WAITS_H
#define RECORD_OPEN_WAITS_H

#include "libutil/perf/tasks.h"
#include "record/stream.h"

struct open_waits {
	struct table threads;
	uint64_t unsure_until; /* Switch records were lost before this. */
};

void open_waits_init(struct open_waits *waits);
void open_waits_deinit(struct open_waits *waits);

/* Takes in the body of a BLOCK_SAMPLES, and then forgets threads that `tasks` has as exited. */
void open_waits_fold(struct open_waits *waits, const struct event_table *events,
		     struct span records, const struct tasks *tasks);
void open_waits_write(const struct open_waits *waits, struct stream *stream);

#endif
