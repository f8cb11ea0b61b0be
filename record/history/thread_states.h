/*
 * thread_states: for --keep-last with --off-cpu, what each thread is doing as the history begins.
 * It is kept as the records that it came in: the last switch and, for a wait, any stack.
 */
#ifndef RECORD_HISTORY_THREAD_STATES_H
#define RECORD_HISTORY_THREAD_STATES_H

#include "libutil/perf/tasks.h"
#include "record/output/stream.h"

struct thread_states {
	struct table threads;
	uint64_t unsure_until; /* Switch records were lost before this. */
};

void thread_states_init(struct thread_states *states);
void thread_states_deinit(struct thread_states *states);

/* Takes in the body of a BLOCK_SAMPLES, and then forgets threads that `tasks` has as exited. */
void thread_states_fold(struct thread_states *states, const struct event_table *events,
			struct span records, const struct tasks *tasks);
void thread_states_write(const struct thread_states *states, struct stream *stream);

#endif
