#include "record/history/keep_last.h"

#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/history/live_processes.h"
#include "record/history/thread_states.h"
#include "record/output/output.h"

struct blocks {
	VECTOR(struct block) list;
};

/* One round. */
struct slice {
	struct slice *next;
	struct block sideband;
	struct block samples;
	uint64_t sample_count;
	struct round_fact times;
	VECTOR(struct key) forgotten;
	struct event_totals totals[];
};

struct known_file {
	struct identity_fact identity;
	struct blocks pieces;
	const struct slice *forgotten_in; /* It goes when that slice does. */
};

struct keep_last {
	struct destination destination;
	struct keep_last_settings settings;
	int fd;
	const char *name;
	unsigned snapshot_count;
	unsigned failed_snapshots;
	const struct preamble *preamble;
	ZSTD_CCtx *zstd;
	struct slice *before; /* The last that aged out: only its times and totals are left. */
	struct slice *last;
	size_t bytes;
	bool was_capped;
	struct live_processes live;
	struct thread_states states;
	struct table files;
	struct blocks symbols;
	struct block scratch;
	ZSTD_DCtx *unzstd;
	struct buffer unpacked;
	struct buffer steps;
};

static struct keep_last *history_of(struct destination *destination)
{
	return CONTAINER_OF(destination, struct keep_last, destination);
}

static size_t event_count(const struct keep_last *history)
{
	return history->preamble->events->list.count;
}

static size_t slice_size(const struct keep_last *history)
{
	return sizeof(struct slice) + event_count(history) * sizeof(struct event_totals);
}

static size_t slice_weight(const struct keep_last *history, const struct slice *slice)
{
	return slice_size(history) + slice->sideband.body.size + slice->samples.body.size;
}

static void blocks_deinit(struct blocks *blocks)
{
	VECTOR_FOR_EACH (block, &blocks->list)
		buffer_deinit(&block->body);
	VECTOR_FREE(&blocks->list);
}

static void slice_empty(struct slice *slice)
{
	free(TAKE(slice->sideband.body.data));
	free(TAKE(slice->samples.body.data));
	VECTOR_FREE(&slice->forgotten);
}

static void destroy(struct destination *self)
{
	struct keep_last *history = history_of(self);
	for (struct slice *slice = history->before, *next; slice; slice = next) {
		next = slice->next;
		slice_empty(slice);
		free(slice);
	}
	for (uint32_t i = 0; i < history->files.count; i++)
		blocks_deinit(&((struct known_file *)table_value(&history->files, i))->pieces);
	table_deinit(&history->files);
	blocks_deinit(&history->symbols);
	live_processes_deinit(&history->live);
	thread_states_deinit(&history->states);
	buffer_deinit(&history->scratch.body);
	buffer_deinit(&history->unpacked);
	buffer_deinit(&history->steps);
	ZSTD_freeCCtx(history->zstd);
	ZSTD_freeDCtx(history->unzstd);
	free(history);
}

/* A copy that takes no more memory than it needs. */
static struct block tight_copy(const struct block *block)
{
	const size_t size = block->body.size;
	if (!size)
		return (struct block){ 0 };
	struct block copy = *block;
	copy.body.capacity = size;
	copy.body.data = memcpy(must_realloc(NULL, size, 1), block->body.data, size);
	return copy;
}

static struct block pack(struct keep_last *history, enum block_type type, const struct buffer *body)
{
	block_fill(&history->scratch, history->zstd, type, 0, buffer_span(body));
	return tight_copy(&history->scratch);
}

/* Valid until the next call. */
static struct span unpack(struct keep_last *history, const struct block *block)
{
	if (!block->body.size)
		return (struct span){ 0 };
	const struct block_header header = { .flags = block->flags, .raw_size = block->raw_size };
	/* We packed these bytes ourselves, so only memory can be lacking. */
	if (!block_decode(&(struct stream_header){ 0 }, &header, buffer_span(&block->body),
			  history->unzstd, &history->steps, &history->unpacked))
		out_of_memory();
	return buffer_span(&history->unpacked);
}

static void age_out_first(struct keep_last *history)
{
	struct slice *slice = history->before->next;
	live_processes_fold(&history->live, unpack(history, &slice->sideband));
	const struct event_table *events = history->preamble->events;
	if (events->list.items[events->list.count - 1]->is_off_cpu)
		thread_states_fold(&history->states, events, unpack(history, &slice->samples),
				   &history->live.tasks);
	VECTOR_FOR_EACH (key, &slice->forgotten) {
		struct known_file *file = table_find(&history->files, *key);
		if (file && file->forgotten_in == slice) {
			blocks_deinit(&file->pieces);
			table_remove(&history->files, *key);
		}
	}
	history->bytes -= slice_weight(history, slice);
	slice_empty(slice);
	free(history->before);
	history->before = slice;
}

static void age_out(struct keep_last *history)
{
	const uint64_t now = history->last->times.now;
	while (history->before->next != history->last) {
		const uint64_t age = now - history->before->next->times.now;
		if (age <= history->settings.length &&
		    history->bytes <= history->settings.max_bytes)
			return;
		if (age <= history->settings.length && !history->was_capped)
			log_note("--keep-last holds only about %s, which fills its cap of %s; "
				 "a lower -F holds more",
				 text_duration(age).text,
				 text_size(history->settings.max_bytes).text);
		history->was_capped |= age <= history->settings.length;
		age_out_first(history);
	}
}

static void add_files(struct keep_last *history, struct round *round, struct slice *slice)
{
	VECTOR_FOR_EACH (key, &round->forgotten) {
		struct known_file *file = table_find(&history->files, *key);
		if (file)
			file->forgotten_in = slice;
		VECTOR_PUSH(&slice->forgotten, *key);
	}
	struct cursor identities = cursor_over(buffer_span(&round->identities), false);
	for (struct identity_fact identity;
	     cursor_left(&identities) && identity_fact_parse(&identities, &identity);) {
		struct known_file *file = table_ensure(&history->files, identity.file);
		file->identity = identity;
		file->forgotten_in = NULL;
	}
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	VECTOR_FOR_EACH (copy, &round->files) {
		struct known_file *file = table_ensure(&history->files, copy->identity.file);
		blocks_deinit(&file->pieces);
		while (file_copy_next(copy, &body))
			VECTOR_PUSH(&file->pieces.list, pack(history, BLOCK_FILE, &body));
	}
}

static void hold_round(struct keep_last *history, struct round *round)
{
	struct slice *slice = must_calloc(1, slice_size(history));
	slice->sideband = pack(history, BLOCK_SIDEBAND, &round->sideband);
	slice->samples = tight_copy(&round->packed_samples);
	slice->sample_count = round->sample_count;
	slice->times = round->times;
	for (size_t i = 0; i < round->totals.count; i++)
		slice->totals[i] = round->totals.items[i];
	add_files(history, round, slice);
	history->last = history->last->next = slice;
	history->bytes += slice_weight(history, slice);
	age_out(history);
}

static void add_symbols(struct destination *self, const struct buffer *body)
{
	struct keep_last *history = history_of(self);
	VECTOR_PUSH(&history->symbols.list, pack(history, BLOCK_KERNEL_SYMBOLS, body));
}

static void write_blocks(struct stream *stream, const struct blocks *blocks)
{
	VECTOR_FOR_EACH (block, &blocks->list)
		stream_put_packed(stream, block);
}

static void write_files(const struct keep_last *history, struct stream *stream)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	for (uint32_t i = 0; i < history->files.count; i++) {
		const struct known_file *file = table_value(&history->files, i);
		identity_fact_put(&body, &file->identity);
		stream_put_if_full(stream, BLOCK_IDENTITIES, &body);
	}
	stream_put(stream, BLOCK_IDENTITIES, 0, &body);
	for (uint32_t i = 0; i < history->files.count; i++)
		write_blocks(stream,
			     &((const struct known_file *)table_value(&history->files, i))->pieces);
}

static uint64_t growth(uint64_t from, uint64_t to)
{
	return to - MIN(from, to);
}

static void write_totals(const struct keep_last *history, bool is_whole_run, struct stream *stream,
			 struct summary *summary)
{
	const size_t count = event_count(history);
	CLEANUP(freep) struct event_totals *totals = must_calloc(count, sizeof(*totals));
	for (size_t i = 0; i < count; i++) {
		const struct event_totals *from = &history->before->totals[i];
		const struct event_totals *to = &history->last->totals[i];
		totals[i] = (struct event_totals){
			.lost = growth(from->lost, to->lost),
			.dropped_samples = growth(from->dropped_samples, to->dropped_samples),
			.dropped_stacks = growth(from->dropped_stacks, to->dropped_stacks),
			.time_enabled = growth(from->time_enabled, to->time_enabled),
			.time_running = growth(from->time_running, to->time_running),
		};
		/* They were last read well before its start, so only their ratio holds for it. */
		if (!is_whole_run && totals[i].time_running == totals[i].time_enabled)
			totals[i].time_running = totals[i].time_enabled = 0;
	}
	stream_put_totals(stream, totals, count);
	summary_add_totals(summary, totals, history->preamble->events);
}

/* Writes a recording of the time up to `end`. */
static struct error *write_recording(struct keep_last *history, int fd, const char *name,
				     const struct end_fact *end, struct summary *summary)
{
	const struct preamble *preamble = history->preamble;
	const struct round_fact *before = &history->before->times;
	const uint64_t earliest = MAX(preamble->host.start_time, MIN(before->now, end->time));
	const uint64_t start = MAX(earliest, growth(history->settings.length, end->time));
	CLEANUP(stream_deinit) struct stream stream;
	stream_open(&stream,
		    (struct stream_target){ fd, name, history->zstd, &history->destination.size },
		    preamble, start);
	write_files(history, &stream);
	write_blocks(&stream, &history->symbols);
	if (before->now) {
		/* Before every record that is left, those of open waits included. */
		live_processes_write(&history->live, &stream,
				     &preamble->events->list.items[0]->layout,
				     MIN(before->complete_before, preamble->host.start_time) - 1);
		thread_states_write(&history->states, &stream);
		stream_put_round(&stream, before);
	}
	*summary = (struct summary){ 0 };
	for (const struct slice *slice = history->before->next; slice; slice = slice->next) {
		stream_put_packed(&stream, &slice->sideband);
		stream_put_packed(&stream, &slice->samples);
		stream_put_round(&stream, &slice->times);
		summary->samples += slice->sample_count;
	}
	const bool is_whole_run = start == preamble->host.start_time;
	write_totals(history, is_whole_run, &stream, summary);
	struct end_fact own_end = *end;
	if (!is_whole_run)
		own_end.user_ns = own_end.system_ns = 0;
	struct error *err = stream_end(&stream, &own_end);
	summary->size = stream.size;
	return err;
}

static struct error *write_snapshot(struct keep_last *history, uint64_t time)
{
	CLEANUP(freep) char *path =
		must_format("%s.%u", history->settings.snapshot_path, ++history->snapshot_count);
	CLEANUP(outfile_destroyp) struct outfile *file = NULL;
	TRY(outfile_create(path, OUTPUT_MODE, &file));
	struct summary summary;
	const struct end_fact end = { .time = MAX(time, history->preamble->host.start_time) };
	TRY(write_recording(history, file->fd, path, &end, &summary));
	TRY(outfile_publish(file, true));
	log_note("wrote %s, %s", path, text_size(summary.size).text);
	return NULL;
}

static void add_round(struct destination *self, struct round *round)
{
	struct keep_last *history = history_of(self);
	hold_round(history, round);
	if (!round->wants_snapshot)
		return;
	/* The next one may succeed, so the run goes on. */
	CLEANUP(error_destroyp) struct error *err = write_snapshot(history, round->times.now);
	if (err) {
		log_error(err);
		history->failed_snapshots++;
	}
}

static struct error *finish(struct destination *self, const struct end_fact *end,
			    struct summary *summary)
{
	struct keep_last *history = history_of(self);
	struct error *err = write_recording(history, history->fd, history->name, end, summary);
	summary->failed_snapshots = history->failed_snapshots;
	return err;
}

struct destination *keep_last_create(struct keep_last_settings settings, int fd, const char *name,
				     const struct preamble *preamble)
{
	struct keep_last *history = must_calloc(1, sizeof(*history));
	*history = (struct keep_last){ .destination = { .add_round = add_round,
							.add_symbols = add_symbols,
							.finish = finish,
							.destroy = destroy,
							.holds_back = settings.max_bytes },
				       .settings = settings,
				       .fd = fd,
				       .name = name,
				       .preamble = preamble,
				       .zstd = stream_new_compressor(),
				       .unzstd = ZSTD_createDCtx() };
	if (!history->unzstd)
		out_of_memory();
	history->before = history->last = must_calloc(1, slice_size(history));
	live_processes_init(&history->live);
	thread_states_init(&history->states);
	table_init(&history->files, sizeof(struct known_file));
	return &history->destination;
}
