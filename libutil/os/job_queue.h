/*
 * job_queue: threads that work on jobs side by side, and give them back in the order they came.
 * Only its owner's thread calls these functions.
 */
#ifndef LIBUTIL_OS_JOB_QUEUE_H
#define LIBUTIL_OS_JOB_QUEUE_H

#include <pthread.h>

#include "libutil/base.h"

/* A part of the user's own struct. */
struct job {
	struct job *next;
	bool is_done;
};

struct job_steps {
	/* `worker` counts the threads from 1; the owner is 0. */
	void (*work)(void *context, struct job *job, size_t worker);
	/* If set, the threads pass each job here, in order and one at a time, and none is taken. */
	void (*finish)(void *context, struct job *job);
};

struct job_queue {
	struct job_steps steps;
	void *context;
	VECTOR(pthread_t) threads;
	pthread_mutex_t lock;
	pthread_cond_t added;
	pthread_cond_t done;
	struct job *first, *unstarted, *last;
	size_t running_count;
	bool is_finishing_one;
	bool is_stopping;
};

void job_queue_init(struct job_queue *queue, struct job_steps steps, void *context);
/* Stops the threads. Jobs that are still there stay the user's. */
void job_queue_deinit(struct job_queue *queue);

/* Tries for `count` threads in all. Returns an error number if it has none, and else 0. */
int job_queue_start(struct job_queue *queue, size_t count);
/* Waits until the threads have done every job, and ends them. */
void job_queue_stop(struct job_queue *queue);

/* A job that is not worth a wake-up is done along with a later one, or when it is taken. */
void job_queue_add(struct job_queue *queue, struct job *job, bool wakes);
/* The oldest job, once it is done; the owner works rather than waits. NULL if there is none. */
struct job *job_queue_take(struct job_queue *queue);

#endif
