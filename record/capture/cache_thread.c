#include "record/capture/cache_thread.h"

#include <fcntl.h>

#include "libutil/binary/fingerprint.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* Trimming reads the whole cache, so a long run does it only after storing this share of it. */
#define TRIM_SHARE 16

static void complain(struct cache_thread *cache, const char *reason)
{
	if (!cache->has_complained)
		log_note("not all binaries are cached, so convert before they change: %s", reason);
	cache->has_complained = true;
}

/* Another build with the same id is about to lose its entry, but older recordings need it. */
static void set_aside(const struct cache_thread *cache, const struct cache_item *item, int fd,
		      const struct stat *status)
{
	const struct fingerprint old = fingerprint_of_file(fd, (uint64_t)status->st_size);
	const struct fingerprint new = fingerprint_of_file(item->fd, item->size);
	if (old.tail != new.tail || old.layout != new.layout)
		succeeded(cache_store(cache->folder,
				      &(struct cache_item){ .path = item->path,
							    .id = fingerprint_as_id(&old),
							    .fd = fd,
							    .size = old.size }));
}

static bool store(struct cache_thread *cache, const struct cache_job *job)
{
	const struct cache_item *item = &job->item;
	CLEANUP(freep) char *entry = cache_entry_path(cache->folder, item->path, &item->id);
	struct stat status;
	CLEANUP(closep) const int old = io_open_regular(AT_FDCWD, entry, O_NOFOLLOW, &status);
	const bool is_replaced = old >= 0 && item->is_original &&
				 !has_size_and_time(&status, item->size, item->mtime_ns);
	if (is_replaced)
		set_aside(cache, item, old, &status);
	CLEANUP(error_destroyp) struct error *err = cache_store(cache->folder, item);
	if (err)
		complain(cache, err->message);
	cache->added += (old < 0 || is_replaced) && !err ? item->size : 0;
	return !err;
}

static void trim(struct cache_thread *cache)
{
	cache_trim(cache->folder, cache->limit);
	cache->added = 0;
}

static void work(void *context, struct job *queued, size_t worker)
{
	(void)worker;
	struct cache_job *job = CONTAINER_OF(queued, struct cache_job, job);
	job->is_stored = store(context, job);
}

static void finish(void *context, struct job *queued)
{
	struct cache_thread *cache = context;
	struct cache_job *job = CONTAINER_OF(queued, struct cache_job, job);
	atomic_store(&job->state, job->is_stored ? CACHE_STORED : CACHE_NOT_STORED);
	if (cache->added > cache->limit / TRIM_SHARE)
		trim(cache);
}

void cache_thread_init(struct cache_thread *cache, char *folder, uint64_t limit)
{
	*cache = (struct cache_thread){ .limit = limit };
	cache->folder = folder;
	table_init(&cache->needed, 0);
	job_queue_init(&cache->queue, (struct job_steps){ work, finish }, cache);
}

void cache_thread_deinit(struct cache_thread *cache)
{
	job_queue_deinit(&cache->queue);
	table_deinit(&cache->needed);
	free(cache->folder);
}

/* The least recently used go first, so this run's entries are safe for as long as they all fit. */
static bool makes_room(struct cache_thread *cache, const struct cache_item *item)
{
	const struct key key =
		key_text(item->path, key_bytes(item->id.bytes, item->id.size, 0).low);
	if (table_find(&cache->needed, key))
		return true;
	if (item->size <= cache->limit - cache->needed_size) {
		table_add(&cache->needed, key);
		cache->needed_size += item->size;
		return true;
	}
	if (!cache->is_full)
		log_note(
			"not all binaries fit the cache, so the rest are embedded, but for the "
			"system's own: convert before those change, or raise --buildid-cache-size");
	cache->is_full = true;
	return false;
}

bool cache_thread_submit(struct cache_thread *cache, struct cache_job *job)
{
	if (!cache->folder)
		return true;
	if (!makes_room(cache, &job->item))
		return false;
	const int errnum = job_queue_start(&cache->queue, 1);
	if (errnum) {
		complain(cache, strerror(errnum));
		return true;
	}
	atomic_store(&job->state, CACHE_PENDING);
	job_queue_add(&cache->queue, &job->job, true);
	return true;
}

void cache_thread_finish(struct cache_thread *cache)
{
	job_queue_stop(&cache->queue);
	if (cache->added)
		trim(cache);
}
