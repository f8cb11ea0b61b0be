/*
 * cache_thread: the thread that copies binaries into the build-id cache. It starts with its first
 * job. A failure is one note, never an error.
 */
#ifndef RECORD_CAPTURE_CACHE_THREAD_H
#define RECORD_CAPTURE_CACHE_THREAD_H

#include <stdatomic.h>

#include "libutil/binary/cache.h"
#include "libutil/os/job_queue.h"
#include "libutil/table.h"

enum cache_state { CACHE_NOT_STORED, CACHE_PENDING, CACHE_STORED };

/* While it is pending, its owner leaves it, its path and its descriptor alone. */
struct cache_job {
	struct job job;
	struct cache_item item;
	bool is_stored; /* The thread's own, until it sets the state. */
	atomic_int state;
};

struct cache_thread {
	char *folder; /* NULL if there is no cache. */
	uint64_t limit;
	struct job_queue queue;
	struct table needed; /* The entries of this run, and their size in all: */
	uint64_t needed_size;
	bool is_full;
	uint64_t added; /* Bytes, since the last trim. */
	bool has_complained;
};

/* Takes over `folder`. */
void cache_thread_init(struct cache_thread *cache, char *folder, uint64_t limit);
void cache_thread_deinit(struct cache_thread *cache);

/* False if the item would evict another that this run needs. */
bool cache_thread_submit(struct cache_thread *cache, struct cache_job *job);
/* Waits until no job is pending. */
void cache_thread_finish(struct cache_thread *cache);

#endif
