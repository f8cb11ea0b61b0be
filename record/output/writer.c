#include "record/output/writer.h"

#include "record/output/stream.h"

#define SPARE_ROUNDS 2
/* One thread compresses about twice the stack copies that so many CPUs take by default. */
#define CPUS_A_THREAD 32

struct writer {
	struct job_queue queue;
	size_t thread_count;
	ZSTD_CCtx **compressors; /* By worker. */
	atomic_size_t backlog;
	atomic_size_t allowance; /* Of backlog, from a snapshot until we have caught up. */

	pthread_mutex_t lock;
	VECTOR(struct round *) spare;
	unsigned snapshots_due;

	/* Only for the thread whose turn it is to write. */
	struct destination *destination;
	uint64_t names_from;
	struct kernel_names kernel_names;
	struct buffer symbols;
};

static void compress(void *context, struct job *job, size_t worker)
{
	struct writer *writer = context;
	struct round *round = CONTAINER_OF(job, struct round, job);
	if (!writer->compressors[worker])
		writer->compressors[worker] = stream_new_compressor();
	ZSTD_CCtx *zstd = writer->compressors[worker];
	const struct span samples = buffer_span(&round->samples);
	if (round->has_short_samples)
		block_fill_flat_samples(&round->packed_samples, zstd, samples);
	else
		block_fill(&round->packed_samples, zstd, BLOCK_SAMPLES, round->sample_flags,
			   samples);
}

static void recycle(struct writer *writer, struct round *round)
{
	const size_t weight = round_weight(round);
	const bool was_snapshot = round->wants_snapshot;
	round_clear(round);
	pthread_mutex_lock(&writer->lock);
	writer->snapshots_due -= was_snapshot;
	if (atomic_fetch_sub(&writer->backlog, weight) == weight && !writer->snapshots_due)
		atomic_store(&writer->allowance, 0);
	const bool is_spare = writer->spare.count < SPARE_ROUNDS + writer->thread_count;
	if (is_spare)
		VECTOR_PUSH(&writer->spare, round);
	pthread_mutex_unlock(&writer->lock);
	if (!is_spare)
		round_destroy(round);
}

static void deliver(void *context, struct job *job)
{
	struct writer *writer = context;
	struct destination *destination = writer->destination;
	struct round *round = CONTAINER_OF(job, struct round, job);
	VECTOR_FOR_EACH (address, &round->kernel_hits)
		VECTOR_PUSH(&writer->kernel_names.unnamed, *address);
	while (round->times.now >= writer->names_from &&
	       kernel_names_take(&writer->kernel_names, &writer->symbols))
		destination->add_symbols(destination, &writer->symbols);
	destination->add_round(destination, round);
	recycle(writer, round);
}

struct writer *writer_create(const struct system *system)
{
	struct writer *writer = must_calloc(1, sizeof(*writer));
	writer->thread_count = ALIGN_UP(system->cpus.count, CPUS_A_THREAD) / CPUS_A_THREAD;
	writer->compressors = must_calloc(1 + writer->thread_count, sizeof(*writer->compressors));
	job_queue_init(&writer->queue, (struct job_steps){ compress, deliver }, writer);
	pthread_mutex_init(&writer->lock, NULL);
	kernel_names_init(&writer->kernel_names, system->proc);
	return writer;
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	writer_finish(writer);
	for (struct job *job; (job = job_queue_take(&writer->queue));)
		round_destroy(CONTAINER_OF(job, struct round, job));
	job_queue_deinit(&writer->queue);
	VECTOR_FOR_EACH (round, &writer->spare)
		round_destroy(*round);
	VECTOR_FREE(&writer->spare);
	for (size_t i = 0; i <= writer->thread_count; i++)
		ZSTD_freeCCtx(writer->compressors[i]);
	free(writer->compressors);
	kernel_names_deinit(&writer->kernel_names);
	buffer_deinit(&writer->symbols);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
}

void writer_store_kernel_names(struct writer *writer, struct kallsyms_store store)
{
	writer->kernel_names.store = store;
}

struct error *writer_start(struct writer *writer, struct destination *destination,
			   uint64_t names_from)
{
	writer->destination = destination;
	writer->names_from = names_from;
	const int errnum = job_queue_start(&writer->queue, writer->thread_count);
	if (!errnum)
		return NULL;
	return error_advise(error_from_errno(errnum, "cannot start a thread"),
			    "raise the limit on processes (ulimit -u) or on memory (ulimit -v)");
}

void writer_finish(struct writer *writer)
{
	job_queue_stop(&writer->queue);
}

struct round *writer_exchange(struct writer *writer, struct round *round)
{
	pthread_mutex_lock(&writer->lock);
	if (round) {
		atomic_fetch_add(&writer->backlog, round_weight(round));
		writer->snapshots_due += round->wants_snapshot;
		if (round->wants_snapshot)
			atomic_store(&writer->allowance, writer->destination->holds_back);
	}
	struct round *spare =
		writer->spare.count ? writer->spare.items[--writer->spare.count] : NULL;
	pthread_mutex_unlock(&writer->lock);
	if (round)
		job_queue_add(&writer->queue, &round->job, true);
	return spare ? spare : must_calloc(1, sizeof(*spare));
}

size_t writer_backlog(const struct writer *writer)
{
	const size_t backlog = atomic_load(&writer->backlog);
	const size_t allowance = atomic_load(&writer->allowance);
	return backlog - MIN(backlog, allowance);
}
