/*
 * reaper: keeps us and an exec from waiting for each other. An exec kills the other threads, and
 * waits until their tracer has reaped them; it holds a lock that we need to seize or read a thread.
 * So a thread of ours looks now and then whether one that we trace has died.
 */
#ifndef RECORD_TIMER_PTRACE_REAPER_H
#define RECORD_TIMER_PTRACE_REAPER_H

#include <pthread.h>
#include <signal.h>

#include "libutil/table.h"

struct reaper {
	pthread_mutex_t lock;
	pthread_cond_t ending;
	pthread_t thread;
	struct table tids;
	bool is_started;
	bool should_end;
};

void reaper_init(struct reaper *reaper);
void reaper_deinit(struct reaper *reaper);

/* For any thread but a process's first, which an exec does not wait to see reaped. */
void reaper_watch(struct reaper *reaper, uint32_t tid);
void reaper_forget(struct reaper *reaper, uint32_t tid);

enum tracee_news { NO_NEWS, HAS_STOPPED, HAS_DIED, IS_NOT_OURS };

/*
 * Does not wait, and does not use up the news: were a stop for a signal used up, the signal would
 * be lost if we died. `status` is the signal of a stop, with any ptrace event above its low byte.
 */
enum tracee_news tracee_peek(uint32_t tid, int *status);
void tracee_acknowledge_stop(uint32_t tid);
void tracee_reap(uint32_t tid);

#endif
