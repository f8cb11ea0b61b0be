#include "convert/input/kprof_decoder.h"

#include <sched.h>

#include "libutil/background.h"

#define QUEUE_LENGTH 16
#define MAX_WORKERS 3
/* Smaller frames are not worth waking a thread for. */
#define LARGE_FRAME (32 * KIB)

struct worker {
	struct frame_decoder *decoder;
	pthread_t thread;
	ZSTD_DCtx *zstd;
	struct buffer scratch;
};

struct frame_decoder {
	struct stream_header stream;
	pthread_mutex_t lock;
	pthread_cond_t added;
	pthread_cond_t decoded;
	struct frame_job jobs[QUEUE_LENGTH];
	bool is_done[QUEUE_LENGTH];
	uint64_t taken_count, started_count, added_count;
	bool is_closing;

	/* Only the reader's thread uses the rest. It decodes too, rather than wait. */
	struct worker reader;
	struct worker workers[MAX_WORKERS];
	size_t worker_count;
	size_t large_queued;
	size_t large_seen;
};

static bool is_large(const struct frame_job *job)
{
	return job->header.raw_size >= LARGE_FRAME;
}

/* Called, and returns, with the lock held. */
static void decode_next(struct worker *worker)
{
	struct frame_decoder *decoder = worker->decoder;
	const size_t slot = (size_t)(decoder->started_count++ % QUEUE_LENGTH);
	struct frame_job *job = &decoder->jobs[slot];
	pthread_mutex_unlock(&decoder->lock);
	if (!worker->zstd && !(worker->zstd = ZSTD_createDCtx()))
		out_of_memory();
	job->is_sound = frame_decode(&decoder->stream, &job->header, job->stored, worker->zstd,
				     &worker->scratch, &job->contents->bytes);
	pthread_mutex_lock(&decoder->lock);
	decoder->is_done[slot] = true;
	pthread_cond_signal(&decoder->decoded);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct frame_decoder *decoder = worker->decoder;
	pthread_mutex_lock(&decoder->lock);
	while (!decoder->is_closing) {
		if (decoder->started_count < decoder->added_count)
			decode_next(worker);
		else
			pthread_cond_wait(&decoder->added, &decoder->lock);
	}
	pthread_mutex_unlock(&decoder->lock);
	return NULL;
}

/* If no thread can be made, the reader does all the work. */
static void start_workers(struct frame_decoder *decoder)
{
	cpu_set_t cpus;
	const int spare =
		sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) - 1 : MAX_WORKERS;
	while ((int)decoder->worker_count < MIN(spare, MAX_WORKERS)) {
		struct worker *worker = &decoder->workers[decoder->worker_count];
		worker->decoder = decoder;
		if (background_start(&worker->thread, work, worker) != 0)
			break;
		decoder->worker_count++;
	}
}

struct frame_decoder *frame_decoder_create(const struct stream_header *stream)
{
	struct frame_decoder *decoder = must_calloc(1, sizeof(*decoder));
	decoder->stream = *stream;
	decoder->reader.decoder = decoder;
	pthread_mutex_init(&decoder->lock, NULL);
	pthread_cond_init(&decoder->added, NULL);
	pthread_cond_init(&decoder->decoded, NULL);
	return decoder;
}

static void worker_deinit(struct worker *worker)
{
	ZSTD_freeDCtx(worker->zstd);
	buffer_deinit(&worker->scratch);
}

void frame_decoder_destroy(struct frame_decoder *decoder)
{
	pthread_mutex_lock(&decoder->lock);
	decoder->is_closing = true;
	pthread_cond_broadcast(&decoder->added);
	pthread_mutex_unlock(&decoder->lock);
	for (size_t i = 0; i < decoder->worker_count; i++) {
		pthread_join(decoder->workers[i].thread, NULL);
		worker_deinit(&decoder->workers[i]);
	}
	worker_deinit(&decoder->reader);
	for (uint64_t i = decoder->taken_count; i < decoder->added_count; i++) {
		chunk_release(decoder->jobs[i % QUEUE_LENGTH].stored_in);
		chunk_release(decoder->jobs[i % QUEUE_LENGTH].contents);
	}
	pthread_cond_destroy(&decoder->added);
	pthread_cond_destroy(&decoder->decoded);
	pthread_mutex_destroy(&decoder->lock);
	free(decoder);
}

bool frame_decoder_is_full(const struct frame_decoder *decoder)
{
	return decoder->added_count - decoder->taken_count == QUEUE_LENGTH ||
	       decoder->large_queued >= decoder->worker_count + 2;
}

void frame_decoder_add(struct frame_decoder *decoder, const struct frame_job *job)
{
	if (is_large(job)) {
		decoder->large_queued++;
		if (++decoder->large_seen == 2)
			start_workers(decoder);
	}
	pthread_mutex_lock(&decoder->lock);
	const size_t slot = (size_t)(decoder->added_count++ % QUEUE_LENGTH);
	decoder->jobs[slot] = *job;
	decoder->jobs[slot].contents = chunk_create();
	decoder->is_done[slot] = false;
	pthread_mutex_unlock(&decoder->lock);
	if (is_large(job))
		pthread_cond_signal(&decoder->added);
}

bool frame_decoder_take(struct frame_decoder *decoder, struct frame_job *job)
{
	if (decoder->taken_count == decoder->added_count)
		return false;
	const size_t slot = (size_t)(decoder->taken_count++ % QUEUE_LENGTH);
	pthread_mutex_lock(&decoder->lock);
	while (!decoder->is_done[slot]) {
		if (decoder->started_count < decoder->added_count)
			decode_next(&decoder->reader);
		else
			pthread_cond_wait(&decoder->decoded, &decoder->lock);
	}
	*job = decoder->jobs[slot];
	pthread_mutex_unlock(&decoder->lock);
	decoder->large_queued -= is_large(job);
	chunk_release(TAKE(job->stored_in));
	return true;
}
