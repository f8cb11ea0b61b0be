#include "record/window.h"

#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/open_waits.h"

struct blocks {
	VECTOR(struct block) list;
};

/* One round. */
struct slice {
	struct slice *next;
	struct block sideband;
	struct block samples;
	uint64_t sample_count;
	struct round_fact round;
	VECTOR(struct key) forgotten;
	struct event_totals totals[];
};

struct known_file {
	struct identity_fact identity;
	struct blocks pieces;
	const struct slice *forgotten_in; /* It goes when that slice does. */
};

struct window {
	uint64_t length;
	size_t max_bytes;
	const struct preamble *preamble;
	ZSTD_CCtx *zstd;
	struct slice *before; /* The last that aged out: only its times and totals are left. */
	struct slice *last;
	size_t bytes;
	bool was_capped;
	struct baseline baseline;
	struct open_waits waits;
	struct table files;
	struct blocks symbols;
	struct block scratch;
	ZSTD_DCtx *unzstd;
	struct buffer unpacked;
	struct buffer steps;
};

static size_t event_count(const struct window *window)
{
	return window->preamble->events->list.count;
}

static size_t slice_size(const struct window *window)
{
	return sizeof(struct slice) + event_count(window) * sizeof(struct event_totals);
}

static size_t slice_weight(const struct window *window, const struct slice *slice)
{
	return slice_size(window) + slice->sideband.body.size + slice->samples.body.size;
}

struct window *window_create(uint64_t length, size_t max_bytes, const struct preamble *preamble,
			     ZSTD_CCtx *zstd)
{
	struct window *window = must_calloc(1, sizeof(*window));
	*window = (struct window){
		.length = length, .max_bytes = max_bytes, .preamble = preamble, .zstd = zstd
	};
	window->before = window->last = must_calloc(1, slice_size(window));
	window->unzstd = ZSTD_createDCtx();
	if (!window->unzstd)
		out_of_memory();
	baseline_init(&window->baseline);
	open_waits_init(&window->waits);
	table_init(&window->files, sizeof(struct known_file));
	return window;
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

void window_destroy(struct window *window)
{
	if (!window)
		return;
	for (struct slice *slice = window->before, *next; slice; slice = next) {
		next = slice->next;
		slice_empty(slice);
		free(slice);
	}
	for (uint32_t i = 0; i < window->files.count; i++)
		blocks_deinit(&((struct known_file *)table_value(&window->files, i))->pieces);
	table_deinit(&window->files);
	blocks_deinit(&window->symbols);
	baseline_deinit(&window->baseline);
	open_waits_deinit(&window->waits);
	buffer_deinit(&window->scratch.body);
	buffer_deinit(&window->unpacked);
	buffer_deinit(&window->steps);
	ZSTD_freeDCtx(window->unzstd);
	free(window);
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

static struct block pack(struct window *window, enum block_type type, const struct buffer *body)
{
	block_fill(&window->scratch, window->zstd, type, 0, buffer_span(body));
	return tight_copy(&window->scratch);
}

/* Valid until the next call. */
static struct span unpack(struct window *window, const struct block *block)
{
	if (!block->body.size)
		return (struct span){ 0 };
	const struct block_header header = { .flags = block->flags, .raw_size = block->raw_size };
	/* We packed these bytes ourselves, so only memory can be lacking. */
	if (!block_decode(&(struct stream_header){ 0 }, &header, buffer_span(&block->body),
			  window->unzstd, &window->steps, &window->unpacked))
		out_of_memory();
	return buffer_span(&window->unpacked);
}

static void age_out_first(struct window *window)
{
	struct slice *slice = window->before->next;
	baseline_fold(&window->baseline, unpack(window, &slice->sideband));
	const struct event_table *events = window->preamble->events;
	if (events->list.items[events->list.count - 1]->is_off_cpu)
		open_waits_fold(&window->waits, events, unpack(window, &slice->samples),
				&window->baseline.tasks);
	VECTOR_FOR_EACH (key, &slice->forgotten) {
		struct known_file *file = table_find(&window->files, *key);
		if (file && file->forgotten_in == slice) {
			blocks_deinit(&file->pieces);
			table_remove(&window->files, *key);
		}
	}
	window->bytes -= slice_weight(window, slice);
	slice_empty(slice);
	free(window->before);
	window->before = slice;
}

static void age_out(struct window *window)
{
	const uint64_t now = window->last->round.now;
	while (window->before->next != window->last) {
		const uint64_t age = now - window->before->next->round.now;
		if (age <= window->length && window->bytes <= window->max_bytes)
			return;
		if (age <= window->length && !window->was_capped)
			log_note("--keep-last holds only about %s, which fills its cap of %s; "
				 "a lower -F holds more",
				 text_duration(age).text, text_size(window->max_bytes).text);
		window->was_capped |= age <= window->length;
		age_out_first(window);
	}
}

static void add_files(struct window *window, struct batch *batch, struct slice *slice)
{
	VECTOR_FOR_EACH (key, &batch->forgotten) {
		struct known_file *file = table_find(&window->files, *key);
		if (file)
			file->forgotten_in = slice;
		VECTOR_PUSH(&slice->forgotten, *key);
	}
	struct cursor identities = cursor_over(buffer_span(&batch->identities), false);
	for (struct identity_fact identity;
	     cursor_left(&identities) && identity_fact_parse(&identities, &identity);) {
		struct known_file *file = table_ensure(&window->files, identity.file);
		file->identity = identity;
		file->forgotten_in = NULL;
	}
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	VECTOR_FOR_EACH (copy, &batch->files) {
		struct known_file *file = table_ensure(&window->files, copy->identity.file);
		blocks_deinit(&file->pieces);
		while (file_copy_next(copy, &body))
			VECTOR_PUSH(&file->pieces.list, pack(window, BLOCK_FILE, &body));
	}
}

void window_add(struct window *window, struct batch *batch)
{
	struct slice *slice = must_calloc(1, slice_size(window));
	slice->sideband = pack(window, BLOCK_SIDEBAND, &batch->sideband);
	slice->samples = tight_copy(&batch->packed_samples);
	slice->sample_count = batch->sample_count;
	slice->round = batch->round;
	for (size_t i = 0; i < batch->totals.count; i++)
		slice->totals[i] = batch->totals.items[i];
	add_files(window, batch, slice);
	window->last = window->last->next = slice;
	window->bytes += slice_weight(window, slice);
	age_out(window);
}

void window_add_symbols(struct window *window, const struct buffer *body)
{
	VECTOR_PUSH(&window->symbols.list, pack(window, BLOCK_KERNEL_SYMBOLS, body));
}

static void write_blocks(struct stream *stream, const struct blocks *blocks)
{
	VECTOR_FOR_EACH (block, &blocks->list)
		stream_put_packed(stream, block);
}

static void write_files(const struct window *window, struct stream *stream)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	for (uint32_t i = 0; i < window->files.count; i++) {
		const struct known_file *file = table_value(&window->files, i);
		identity_fact_put(&body, &file->identity);
		stream_put_if_full(stream, BLOCK_IDENTITIES, &body);
	}
	stream_put(stream, BLOCK_IDENTITIES, 0, &body);
	for (uint32_t i = 0; i < window->files.count; i++)
		write_blocks(stream,
			     &((const struct known_file *)table_value(&window->files, i))->pieces);
}

static uint64_t growth(uint64_t from, uint64_t to)
{
	return to - MIN(from, to);
}

static void write_totals(const struct window *window, bool is_whole_run, struct stream *stream,
			 struct summary *summary)
{
	const size_t count = event_count(window);
	CLEANUP(freep) struct event_totals *totals = must_calloc(count, sizeof(*totals));
	for (size_t i = 0; i < count; i++) {
		const struct event_totals *from = &window->before->totals[i];
		const struct event_totals *to = &window->last->totals[i];
		totals[i] = (struct event_totals){
			.lost = growth(from->lost, to->lost),
			.dropped_samples = growth(from->dropped_samples, to->dropped_samples),
			.dropped_stacks = growth(from->dropped_stacks, to->dropped_stacks),
			.time_enabled = growth(from->time_enabled, to->time_enabled),
			.time_running = growth(from->time_running, to->time_running),
		};
		/* They were last read well before the window, so only their ratio holds for it. */
		if (!is_whole_run && totals[i].time_running == totals[i].time_enabled)
			totals[i].time_running = totals[i].time_enabled = 0;
	}
	stream_put_totals(stream, totals, count);
	summary_add_totals(summary, totals, window->preamble->events);
}

struct error *window_write(struct window *window, int fd, const char *name,
			   const struct end_fact *end, struct summary *summary)
{
	const struct preamble *preamble = window->preamble;
	const struct round_fact *before = &window->before->round;
	const uint64_t earliest = MAX(preamble->host.start_time, MIN(before->now, end->time));
	const uint64_t start = MAX(earliest, growth(window->length, end->time));
	struct stream stream;
	stream_open(&stream, fd, name, window->zstd, preamble, start);
	write_files(window, &stream);
	write_blocks(&stream, &window->symbols);
	if (before->now) {
		/* Before every record that is left, those of open waits included. */
		baseline_write(&window->baseline, &stream, &preamble->events->list.items[0]->layout,
			       MIN(before->complete_before, preamble->host.start_time) - 1);
		open_waits_write(&window->waits, &stream);
		stream_put_round(&stream, before);
	}
	*summary = (struct summary){ 0 };
	for (const struct slice *slice = window->before->next; slice; slice = slice->next) {
		stream_put_packed(&stream, &slice->sideband);
		stream_put_packed(&stream, &slice->samples);
		stream_put_round(&stream, &slice->round);
		summary->samples += slice->sample_count;
	}
	const bool is_whole_run = start == preamble->host.start_time;
	write_totals(window, is_whole_run, &stream, summary);
	struct end_fact window_end = *end;
	if (!is_whole_run)
		window_end.user_ns = window_end.system_ns = 0;
	struct error *err = stream_close(&stream, &window_end);
	summary->size = stream.size;
	return err;
}

void summary_add_totals(struct summary *summary, const struct event_totals *totals,
			const struct event_table *events)
{
	for (size_t i = 0; i < events->list.count; i++) {
		if (events->list.items[i]->is_off_cpu)
			summary->lost_wait_records += totals[i].lost;
		else
			summary->totals.lost += totals[i].lost;
		summary->totals.dropped_samples += totals[i].dropped_samples;
		summary->totals.dropped_stacks += totals[i].dropped_stacks;
	}
}
