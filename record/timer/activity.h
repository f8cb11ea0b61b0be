/*
 * activity: asks the scheduler, through /proc, whether a thread is on a CPU. The thread feels
 * nothing. State R will not do: a thread that waits for a CPU has it too, and mostly stands where
 * it woke.
 */
#ifndef RECORD_TIMER_ACTIVITY_H
#define RECORD_TIMER_ACTIVITY_H

#include "record/os/proc.h"

struct activity {
	uint32_t tid;
	int counts_fd, details_fd; /* -1 if not open. */
	uint64_t cpu_time;	   /* That of a running thread lags by up to a scheduler tick. */
	uint64_t ready_time;	   /* Spent waiting for a CPU. */
	uint64_t arrivals;	   /* On a CPU. */
	uint64_t departures;
	uint64_t last_ran;
	int64_t miscount; /* Arrivals less departures while it is off the CPU. */
	bool may_be_running;
};

/* What all threads' polls share. */
struct scheduler {
	const char *proc;
	size_t descriptors_left;
	bool tells_all; /* If not, state R is all that we have. */
	struct activity own;
	uint64_t our_arrival; /* On the clock of the CPU that we took at this tick; else 0. */
	uint64_t our_wait;    /* For that CPU. */
	uint32_t our_cpu;
	unsigned patience;   /* For so many more long waits, we hope for a short one. */
	uint64_t late_count; /* Of the samples that were taken after a long one. */
};

enum presence {
	THREAD_GONE,
	THREAD_UNCHANGED, /* It has not run since the last poll. */
	THREAD_OFF_CPU,
	THREAD_OVERSTAYED, /* It ran at the tick, and has since left our CPU at no random place. */
	THREAD_GAVE_WAY,   /* It ran until we took its CPU, for which we had to wait a little. */
	THREAD_DISPLACED,  /* The same, without a wait. */
	THREAD_ON_CPU,
};

void scheduler_init(struct scheduler *scheduler, const char *proc, size_t descriptors);
void scheduler_deinit(struct scheduler *scheduler);
/* Call just before a sleep, and first at each tick. `has_slept` if the tick has ended that sleep.
 */
void scheduler_before_sleep(struct scheduler *scheduler);
void scheduler_begin_tick(struct scheduler *scheduler, bool has_slept);

static inline bool presence_is_running(enum presence presence)
{
	return presence >= THREAD_GAVE_WAY;
}

void activity_init(struct activity *activity, uint32_t tid);
void activity_deinit(struct activity *activity, struct scheduler *scheduler);
enum presence activity_poll(struct activity *activity, struct scheduler *scheduler);
/* Since the last poll. */
bool activity_has_run(struct activity *activity, struct scheduler *scheduler);
/* For a thread that is known to be off the CPU. */
void activity_calibrate(struct activity *activity, struct scheduler *scheduler);

#endif
