#include "convert/input/kprof/decoder.h"

#include "libutil/os/background.h"
#include "libutil/os/job_queue.h"

#define QUEUE_LENGTH 16
#define MAX_WORKERS 3
/* So many keep the workers busy while the reader decodes one, or is slow to wake them. */
#define LARGE_AHEAD 4
#define KEPT_CHUNKS 8
/* Smaller blocks are not worth waking a thread for. */
#define LARGE_BLOCK (32 * KIB)

struct queued_block {
	struct job job;
	struct block_job block;
};

struct workspace {
	ZSTD_DCtx *zstd;
	struct buffer scratch;
};

struct block_decoder {
	struct stream_header stream;
	struct job_queue queue;
	struct workspace workspaces[1 + MAX_WORKERS];
	struct queued_block slots[QUEUE_LENGTH];
	uint64_t taken_count, added_count;
	size_t large_queued;
	size_t expanding_queued;
	size_t large_seen;
	struct chunk *kept[KEPT_CHUNKS]; /* For blocks with repeats; we hold a reference to each. */
};

static bool is_large(const struct block_job *job)
{
	return job->header.raw_size >= LARGE_BLOCK;
}

/* Stack copies, which take several times the room of any other block once they are decoded. */
static bool expands(const struct block_job *job)
{
	return is_large(job) && job->header.flags & BLOCK_REPEATS;
}

static void decode(void *context, struct job *job, size_t worker)
{
	struct block_decoder *decoder = context;
	struct workspace *space = &decoder->workspaces[worker];
	struct block_job *block = &CONTAINER_OF(job, struct queued_block, job)->block;
	if (!space->zstd && !(space->zstd = ZSTD_createDCtx()))
		out_of_memory();
	block->is_sound = block_decode(&decoder->stream, &block->header, block->stored, space->zstd,
				       &space->scratch, &block->contents->bytes);
}

struct block_decoder *block_decoder_create(const struct stream_header *stream)
{
	struct block_decoder *decoder = must_calloc(1, sizeof(*decoder));
	decoder->stream = *stream;
	job_queue_init(&decoder->queue, (struct job_steps){ .work = decode }, decoder);
	return decoder;
}

void block_decoder_destroy(struct block_decoder *decoder)
{
	for (struct block_job job; block_decoder_take(decoder, &job);)
		chunk_release(job.contents);
	job_queue_deinit(&decoder->queue);
	for (size_t i = 0; i < KEPT_CHUNKS; i++)
		chunk_release(decoder->kept[i]);
	for (size_t i = 0; i < ARRAY_SIZE(decoder->workspaces); i++) {
		ZSTD_freeDCtx(decoder->workspaces[i].zstd);
		buffer_deinit(&decoder->workspaces[i].scratch);
	}
	free(decoder);
}

bool block_decoder_is_empty(const struct block_decoder *decoder)
{
	return decoder->added_count == decoder->taken_count;
}

bool block_decoder_is_full(const struct block_decoder *decoder)
{
	return decoder->added_count - decoder->taken_count == QUEUE_LENGTH ||
	       decoder->large_queued >= decoder->queue.threads.count + LARGE_AHEAD ||
	       decoder->expanding_queued >= decoder->queue.threads.count + 3;
}

/* Freed, so large a chunk would be unmapped, and the next one would take fresh pages. */
static struct chunk *reuse_chunk(struct block_decoder *decoder)
{
	for (struct chunk **kept = decoder->kept; kept < decoder->kept + KEPT_CHUNKS; kept++) {
		if (!*kept)
			*kept = chunk_create();
		if ((*kept)->references == 1)
			return chunk_share(*kept);
	}
	return chunk_create();
}

void block_decoder_add(struct block_decoder *decoder, const struct block_job *job)
{
	decoder->expanding_queued += expands(job);
	if (is_large(job)) {
		decoder->large_queued++;
		/* If no thread can be made, the reader does all the work. */
		if (++decoder->large_seen == 2)
			job_queue_start(&decoder->queue, MIN(background_spare_cpus(), MAX_WORKERS));
	}
	struct queued_block *slot = &decoder->slots[decoder->added_count++ % QUEUE_LENGTH];
	slot->block = *job;
	slot->block.contents =
		job->header.flags & BLOCK_REPEATS ? reuse_chunk(decoder) : chunk_create();
	job_queue_add(&decoder->queue, &slot->job, is_large(job));
}

bool block_decoder_take(struct block_decoder *decoder, struct block_job *job)
{
	struct job *done = job_queue_take(&decoder->queue);
	if (!done)
		return false;
	decoder->taken_count++;
	*job = CONTAINER_OF(done, struct queued_block, job)->block;
	decoder->large_queued -= is_large(job);
	decoder->expanding_queued -= expands(job);
	chunk_release(TAKE(job->stored_in));
	return true;
}
