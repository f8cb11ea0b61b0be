/*
 * activity: asks the scheduler, through /proc, whether a thread is on a CPU. The thread feels nothing.
 * State R will not do: a thread that waits for a CPU has it too, and mostly stands where it woke.
 */
#ifndef RECORD_TIMER_ACTIVITY_H
#define RECORD_TIMER_ACTIVITY_H

#include "record/os/proc.h"

/* What all threads' readings share. */
struct scheduler {
	const char *proc;
	size_t descriptors_left;
	bool tells_all; /* If not, state R is all that we have. */
	int own_fd;
	uint64_t our_arrival; /* On the clock of the CPU that we took at this tick; else 0. */
	bool was_prompt;
};

struct activity {
	uint32_t tid;
	int counts_fd, details_fd; /* -1 if not open. */
	uint64_t cpu_time;	   /* That of a running thread lags by up to a scheduler tick. */
	uint64_t arrivals;	   /* On a CPU. */
	int64_t miscount;	   /* Arrivals less departures while it is off the CPU. */
	bool may_be_running;
};

enum presence {
	THREAD_GONE,
	THREAD_UNCHANGED, /* It has not run since the last poll. */
	THREAD_OFF_CPU,
	THREAD_DISPLACED, /* It ran until we took its CPU. */
	THREAD_ON_CPU,
};

void scheduler_init(struct scheduler *scheduler, const char *proc, size_t descriptors);
void scheduler_deinit(struct scheduler *scheduler);
/* Call first at each tick. `lateness` is UINT64_MAX unless the tick itself has woken us. */
void scheduler_begin_tick(struct scheduler *scheduler, uint64_t lateness);

void activity_init(struct activity *activity, uint32_t tid);
void activity_deinit(struct activity *activity, struct scheduler *scheduler);
enum presence activity_poll(struct activity *activity, struct scheduler *scheduler);
/* Since the last poll. */
bool activity_has_run(struct activity *activity, struct scheduler *scheduler);
/* For a thread that is known to be off the CPU. */
void activity_calibrate(struct activity *activity, struct scheduler *scheduler);

#endif
