#include "record/writer.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "libutil/os/background.h"
#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/kernel.h"
#include "record/output.h"

#define EVENTS_INTERVAL (10 * NS_PER_S)
/* Reading kallsyms would double the length of a shorter run. */
#define KERNEL_NAMES_AFTER (100 * NS_PER_MS)
#define SPARE_BATCHES 2
/* One thread compresses about twice the stack dumps that so many CPUs take by default. */
#define CPUS_A_THREAD 32

struct writer {
	const struct options *options;
	size_t thread_count;
	VECTOR(pthread_t) threads;
	atomic_size_t backlog;
	atomic_size_t allowance; /* Of backlog, from a snapshot until we have caught up. */
	_Atomic uint64_t size;
	atomic_bool has_failed;

	pthread_mutex_t lock;
	pthread_cond_t wake;
	struct batch *first;
	struct batch *last;
	VECTOR(struct batch *) spare;
	bool is_finishing;
	unsigned snapshots_due;
	pthread_cond_t turn_ended;
	uint64_t turns_given;
	uint64_t turns_ended;

	/* From here on, only for the thread whose turn it is. */
	int fd;
	const char *name;
	const struct preamble *preamble;
	ZSTD_CCtx *zstd;
	struct stream stream;
	struct window *window; /* With --keep-last, instead of the stream. */
	struct kernel_names kernel_names;
	struct buffer body;
	struct event_totals *totals; /* As last written; NULL before that. */
	uint64_t events_time;
	uint64_t sample_count;
	unsigned snapshot_count;
	unsigned failed_snapshots;
};

static ZSTD_CCtx *new_compressor(void)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	if (!zstd)
		out_of_memory();
	return zstd;
}

struct writer *writer_create(const struct options *options, const char *proc, size_t cpu_count)
{
	struct writer *writer = must_calloc(1, sizeof(*writer));
	writer->options = options;
	writer->thread_count = ALIGN_UP(cpu_count, CPUS_A_THREAD) / CPUS_A_THREAD;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->wake, NULL);
	pthread_cond_init(&writer->turn_ended, NULL);
	kernel_names_init(&writer->kernel_names, proc);
	writer->zstd = new_compressor();
	return writer;
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	for (struct batch *batch = writer->first, *next; batch; batch = next) {
		next = batch->next;
		batch_destroy(batch);
	}
	VECTOR_FOR_EACH (batch, &writer->spare)
		batch_destroy(*batch);
	VECTOR_FREE(&writer->spare);
	window_destroy(writer->window);
	kernel_names_deinit(&writer->kernel_names);
	buffer_deinit(&writer->body);
	ZSTD_freeCCtx(writer->zstd);
	pthread_mutex_destroy(&writer->lock);
	pthread_cond_destroy(&writer->wake);
	pthread_cond_destroy(&writer->turn_ended);
	VECTOR_FREE(&writer->threads);
	free(writer->totals);
	free(writer);
}

static void write_kernel_names(struct writer *writer, const struct batch *batch)
{
	VECTOR_FOR_EACH (address, &batch->kernel_hits)
		VECTOR_PUSH(&writer->kernel_names.unnamed, *address);
	if (!writer->options->self_contained &&
	    batch->round.now < writer->preamble->host.start_time + KERNEL_NAMES_AFTER)
		return;
	while (kernel_names_take(&writer->kernel_names, &writer->body)) {
		if (writer->window)
			window_add_symbols(writer->window, &writer->body);
		else
			stream_put(&writer->stream, BLOCK_KERNEL_SYMBOLS, 0, &writer->body);
	}
}

static void write_totals(struct writer *writer, const struct batch *batch)
{
	const size_t size = batch->totals.count * sizeof(*writer->totals);
	if (writer->totals && memcmp(writer->totals, batch->totals.items, size) == 0)
		return;
	writer->totals = memcpy(must_realloc(writer->totals, size, 1), batch->totals.items, size);
	stream_put_totals(&writer->stream, writer->totals, batch->totals.count);
}

static void write_batch(struct writer *writer, struct batch *batch)
{
	struct stream *stream = &writer->stream;
	if (batch->round.now > writer->events_time + EVENTS_INTERVAL) {
		stream_put_events(stream, writer->preamble->events);
		writer->events_time = batch->round.now;
	}
	stream_put(stream, BLOCK_IDENTITIES, 0, &batch->identities);
	VECTOR_FOR_EACH (copy, &batch->files) {
		while (!stream->failure && file_copy_next(copy, &writer->body))
			stream_put(stream, BLOCK_FILE, 0, &writer->body);
	}
	stream_put(stream, BLOCK_SIDEBAND, 0, &batch->sideband);
	stream_put_packed(stream, &batch->packed_samples);
	write_kernel_names(writer, batch);
	write_totals(writer, batch);
	stream_put_round(stream, &batch->round);
	stream_flush(stream);
	writer->sample_count += batch->sample_count;
}

static struct error *write_snapshot(struct writer *writer, uint64_t time)
{
	const char *output = options_output(writer->options);
	struct stat status;
	const bool is_stream = strcmp(output, "-") == 0 || fstat(writer->fd, &status) < 0 ||
			       !S_ISREG(status.st_mode);
	CLEANUP(freep) char *path =
		must_format("%s.%u", is_stream ? DEFAULT_OUTPUT : output, ++writer->snapshot_count);
	CLEANUP(outfile_destroyp) struct outfile *file = NULL;
	TRY(outfile_create(path, OUTPUT_MODE, &file));
	struct summary summary;
	const struct end_fact end = { .time = MAX(time, writer->preamble->host.start_time) };
	TRY(window_write(writer->window, file->fd, path, &end, &summary));
	TRY(outfile_publish(file, true));
	log_note("wrote %s, %s", path, text_size(summary.size).text);
	return NULL;
}

static void hold_batch(struct writer *writer, struct batch *batch)
{
	window_add(writer->window, batch);
	write_kernel_names(writer, batch);
	if (!batch->wants_snapshot)
		return;
	/* The next one may succeed, so the run goes on. */
	CLEANUP(error_destroyp) struct error *err = write_snapshot(writer, batch->round.now);
	if (err) {
		log_error(err);
		writer->failed_snapshots++;
	}
}

/* Returns NULL at the end. */
static struct batch *await_batch(struct writer *writer, uint64_t *turn)
{
	pthread_mutex_lock(&writer->lock);
	while (!writer->first && !writer->is_finishing)
		pthread_cond_wait(&writer->wake, &writer->lock);
	struct batch *batch = writer->first;
	if (batch) {
		writer->first = batch->next;
		*turn = ++writer->turns_given;
	}
	pthread_mutex_unlock(&writer->lock);
	return batch;
}

static void await_turn(struct writer *writer, uint64_t turn)
{
	pthread_mutex_lock(&writer->lock);
	while (writer->turns_ended != turn)
		pthread_cond_wait(&writer->turn_ended, &writer->lock);
	pthread_mutex_unlock(&writer->lock);
}

static void end_turn(struct writer *writer)
{
	atomic_store(&writer->size, writer->stream.size);
	atomic_store(&writer->has_failed, writer->stream.failure != NULL);
	pthread_mutex_lock(&writer->lock);
	writer->turns_ended++;
	pthread_cond_broadcast(&writer->turn_ended);
	pthread_mutex_unlock(&writer->lock);
}

static void recycle(struct writer *writer, struct batch *batch)
{
	atomic_fetch_sub(&writer->backlog, batch_weight(batch));
	const bool was_snapshot = batch->wants_snapshot;
	batch_clear(batch);
	pthread_mutex_lock(&writer->lock);
	writer->snapshots_due -= was_snapshot;
	if (!writer->snapshots_due && !writer->first)
		atomic_store(&writer->allowance, 0);
	const bool is_spare = writer->spare.count < SPARE_BATCHES + writer->thread_count;
	if (is_spare)
		VECTOR_PUSH(&writer->spare, batch);
	pthread_mutex_unlock(&writer->lock);
	if (!is_spare)
		batch_destroy(batch);
}

/* Threads compress side by side, and write in the order in which they took their batches. */
static void *run_thread(void *context)
{
	struct writer *writer = context;
	ZSTD_CCtx *zstd = new_compressor();
	uint64_t turn = 0;
	for (struct batch *batch; (batch = await_batch(writer, &turn)); recycle(writer, batch)) {
		block_fill(&batch->packed_samples, zstd, BLOCK_SAMPLES, batch->sample_flags,
			   buffer_span(&batch->samples));
		await_turn(writer, turn);
		if (writer->window)
			hold_batch(writer, batch);
		else
			write_batch(writer, batch);
		end_turn(writer);
	}
	ZSTD_freeCCtx(zstd);
	return NULL;
}

/* Turn 0 is for the start of the stream. */
static void *run_first_thread(void *context)
{
	struct writer *writer = context;
	const struct preamble *preamble = writer->preamble;
	if (writer->options->keep_last) {
		writer->window = window_create(writer->options->keep_last, WINDOW_MAX_BYTES,
					       preamble, writer->zstd);
	} else {
		stream_open(&writer->stream, writer->fd, writer->name, writer->zstd, preamble,
			    preamble->host.start_time);
		stream_flush(&writer->stream);
	}
	end_turn(writer);
	return run_thread(writer);
}

struct error *writer_start(struct writer *writer, int fd, const char *name,
			   const struct preamble *preamble)
{
	writer->fd = fd;
	writer->name = name;
	writer->preamble = preamble;
	writer->events_time = monotonic_ns();
	int errnum = 0;
	while (!errnum && writer->threads.count < writer->thread_count) {
		pthread_t thread;
		errnum = background_start(
			&thread, writer->threads.count ? run_thread : run_first_thread, writer);
		if (!errnum)
			VECTOR_PUSH(&writer->threads, thread);
	}
	if (writer->threads.count)
		return NULL;
	return error_advise(error_from_errno(errnum, "cannot start a thread"),
			    "raise the limit on processes (ulimit -u)");
}

struct error *writer_finish(struct writer *writer, const struct end_fact *end,
			    struct summary *summary)
{
	pthread_mutex_lock(&writer->lock);
	writer->is_finishing = true;
	pthread_cond_broadcast(&writer->wake);
	pthread_mutex_unlock(&writer->lock);
	VECTOR_FOR_EACH (thread, &writer->threads)
		pthread_join(*thread, NULL);
	if (writer->window)
		return window_write(writer->window, writer->fd, writer->name, end, summary);

	struct error *err = stream_close(&writer->stream, end);
	*summary = (struct summary){ .samples = writer->sample_count, .size = writer->stream.size };
	if (writer->totals)
		summary_add_totals(summary, writer->totals, writer->preamble->events);
	return err;
}

struct batch *writer_exchange(struct writer *writer, struct batch *batch)
{
	pthread_mutex_lock(&writer->lock);
	if (batch) {
		atomic_fetch_add(&writer->backlog, batch_weight(batch));
		*(writer->first ? &writer->last->next : &writer->first) = batch;
		writer->last = batch;
		writer->snapshots_due += batch->wants_snapshot;
		if (batch->wants_snapshot)
			atomic_store(&writer->allowance, WINDOW_MAX_BYTES);
	}
	struct batch *spare =
		writer->spare.count ? writer->spare.items[--writer->spare.count] : NULL;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->wake);
	return spare ? spare : must_calloc(1, sizeof(*spare));
}

size_t writer_backlog(const struct writer *writer)
{
	const size_t backlog = atomic_load(&writer->backlog);
	const size_t allowance = atomic_load(&writer->allowance);
	return backlog - MIN(backlog, allowance);
}

uint64_t writer_size(const struct writer *writer)
{
	return atomic_load(&writer->size);
}

bool writer_has_failed(const struct writer *writer)
{
	return atomic_load(&writer->has_failed);
}

unsigned writer_failed_snapshots(const struct writer *writer)
{
	return writer->failed_snapshots;
}
