/*
 * ticks: takes the samples. A tick first finds the threads that are on a CPU, and only then stops
 * them, as each stop makes room for a thread that was not. Idle threads are never touched.
 */
#ifndef RECORD_TIMER_TICKS_H
#define RECORD_TIMER_TICKS_H

#include "record/timer/discovery.h"
#include "record/timer/pace.h"
#include "record/timer/ptrace/tracer.h"

struct ticks {
	struct records *records;
	struct scheduler scheduler;
	struct followed followed;
	struct discovery discovery;
	struct tracer tracer;
	struct pace pace;
	struct worth worth;
	uint64_t count;
	uint64_t last_at;
	uint64_t retry_at; /* Or 0. */
	uint64_t cpu_time; /* Of the target, as far as we have seen it. */
	uint64_t sampled_time;
	uint32_t idle_count;			 /* Of threads, at the last tick. */
	VECTOR(struct followed_thread *) polled; /* At this tick. */
	struct id_list awaited; /* Those of them that are on other CPUs, until they stop. */
	bool displaces;		/* This tick runs on a CPU that it took from the target. */
	bool was_denied;
};

/* `pace` and `records` are set up already. So many `descriptors` may be held open. */
void ticks_init(struct ticks *ticks, const struct target *target, size_t descriptors);
/* Accepts one that ticks_init() has not seen. */
void ticks_deinit(struct ticks *ticks);

void ticks_start(struct ticks *ticks);
/* When ticks_take() is next to be called. */
uint64_t ticks_due(const struct ticks *ticks);
/* `has_slept` if it was the tick that woke us. Threads that stop late are left to the tracer. */
void ticks_take(struct ticks *ticks, bool has_slept);

#endif
