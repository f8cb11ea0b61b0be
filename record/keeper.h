/*
 * keeper: the thread that copies binaries into the build-id cache. It starts with its first job.
 * A failure is one note, never an error.
 */
#ifndef RECORD_KEEPER_H
#define RECORD_KEEPER_H

#include <pthread.h>
#include <stdatomic.h>

#include "libutil/binary/cache.h"

enum keep_state { KEEP_NOT_STORED, KEEP_PENDING, KEEP_STORED };

/* While it is pending, its owner leaves it, its path and its descriptor alone. */
struct keep_job {
	struct cache_item item;
	atomic_int state;
	struct keep_job *next;
};

struct keeper {
	char *folder; /* NULL if there is no cache. */
	uint64_t limit;
	bool is_running;
	bool has_complained;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	struct keep_job *jobs;
	bool is_finishing;
};

/* Takes over `folder`. */
void keeper_init(struct keeper *keeper, char *folder, uint64_t limit);
void keeper_deinit(struct keeper *keeper);

void keeper_submit(struct keeper *keeper, struct keep_job *job);
/* Waits until no job is pending. */
void keeper_finish(struct keeper *keeper);

#endif
