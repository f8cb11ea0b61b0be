#include "record/keeper.h"

#include <fcntl.h>

#include "libutil/binary/fingerprint.h"
#include "libutil/os/background.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* Trimming reads the whole cache, so a long run does it only after storing this share of it. */
#define TRIM_SHARE 16

void keeper_init(struct keeper *keeper, char *folder, uint64_t limit)
{
	*keeper = (struct keeper){ .limit = limit };
	keeper->folder = folder;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->wake, NULL);
}

void keeper_deinit(struct keeper *keeper)
{
	keeper_finish(keeper);
	pthread_mutex_destroy(&keeper->lock);
	pthread_cond_destroy(&keeper->wake);
	free(keeper->folder);
}

static void complain(struct keeper *keeper, const char *reason)
{
	if (!keeper->has_complained)
		log_note("not all binaries are cached, so convert before they change: %s", reason);
	keeper->has_complained = true;
}

/* Another build with the same id is about to lose its entry, but older recordings need it. */
static void set_aside(const struct keeper *keeper, const struct cache_item *item, int fd,
		      const struct stat *status)
{
	const struct fingerprint old = fingerprint_of_file(fd, (uint64_t)status->st_size);
	const struct fingerprint new = fingerprint_of_file(item->fd, item->size);
	if (old.tail != new.tail || old.layout != new.layout)
		succeeded(cache_store(keeper->folder,
				      &(struct cache_item){ .path = item->path,
							    .id = fingerprint_as_id(&old),
							    .fd = fd,
							    .size = old.size }));
}

/* Returns the bytes that it added to the cache. */
static uint64_t store(struct keeper *keeper, struct keep_job *job)
{
	const struct cache_item *item = &job->item;
	CLEANUP(freep) char *entry = cache_entry_path(keeper->folder, item->path, &item->id);
	struct stat status;
	CLEANUP(closep) const int old = io_open_regular(AT_FDCWD, entry, O_NOFOLLOW, &status);
	const bool is_replaced = old >= 0 && item->is_original &&
				 !has_size_and_time(&status, item->size, item->mtime_ns);
	if (is_replaced && item->size <= keeper->limit)
		set_aside(keeper, item, old, &status);
	CLEANUP(error_destroyp) struct error *err =
		item->size > keeper->limit ?
			error_new("%s is larger than --buildid-cache-size", item->path) :
			cache_store(keeper->folder, item);
	if (err)
		complain(keeper, err->message);
	const uint64_t added = (old < 0 || is_replaced) && !err ? item->size : 0;
	atomic_store(&job->state, err ? KEEP_NOT_STORED : KEEP_STORED);
	return added;
}

/* Returns NULL at the end. */
static struct keep_job *await_job(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);
	while (!keeper->jobs && !keeper->is_finishing)
		pthread_cond_wait(&keeper->wake, &keeper->lock);
	struct keep_job *job = keeper->jobs;
	if (job)
		keeper->jobs = job->next;
	pthread_mutex_unlock(&keeper->lock);
	return job;
}

static void *run_keeper(void *context)
{
	struct keeper *keeper = context;
	uint64_t added = 0;
	for (struct keep_job *job; (job = await_job(keeper));) {
		added += store(keeper, job);
		if (added > keeper->limit / TRIM_SHARE) {
			cache_trim(keeper->folder, keeper->limit);
			added = 0;
		}
	}
	if (added)
		cache_trim(keeper->folder, keeper->limit);
	return NULL;
}

void keeper_submit(struct keeper *keeper, struct keep_job *job)
{
	if (!keeper->folder)
		return;
	if (!keeper->is_running) {
		const int errnum = background_start(&keeper->thread, run_keeper, keeper);
		if (errnum) {
			complain(keeper, strerror(errnum));
			return;
		}
		keeper->is_running = true;
	}
	atomic_store(&job->state, KEEP_PENDING);
	pthread_mutex_lock(&keeper->lock);
	job->next = keeper->jobs;
	keeper->jobs = job;
	pthread_mutex_unlock(&keeper->lock);
	pthread_cond_signal(&keeper->wake);
}

void keeper_finish(struct keeper *keeper)
{
	if (!keeper->is_running)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_finishing = true;
	pthread_cond_signal(&keeper->wake);
	pthread_mutex_unlock(&keeper->lock);
	pthread_join(keeper->thread, NULL);
	keeper->is_running = keeper->is_finishing = false;
}
