#include "record/output/stream.h"

#include <stdatomic.h>

#include "libutil/os/io.h"

#define WRITE_SIZE (256 * KIB)
/* Small enough that a slow reader is seen to make progress. */
#define WRITE_STEP (64 * KIB)

void stream_flush(struct stream *stream)
{
	const struct stream_target *target = &stream->target;
	struct cursor rest = cursor_over(buffer_span(&stream->pending), false);
	while (!stream->failure && cursor_left(&rest)) {
		const struct span step = cursor_bytes(&rest, MIN(cursor_left(&rest), WRITE_STEP));
		stream->failure = io_write(target->fd, target->name, step);
		const size_t written = stream->failure ? 0 : step.size;
		stream->size += written;
		atomic_fetch_add(target->progress, written);
	}
	stream->pending.size = 0;
}

void stream_put_packed(struct stream *stream, const struct block *block)
{
	if (block->body.size)
		stream_put_block(&stream->sealer, block, &stream->pending);
	if (stream->pending.size >= WRITE_SIZE)
		stream_flush(stream);
}

static void put_span(struct stream *stream, enum block_type type, uint16_t flags, struct span body)
{
	if (!body.size || stream->failure)
		return;
	block_fill(&stream->block, stream->target.zstd, type, flags, body);
	stream_put_packed(stream, &stream->block);
}

void stream_put(struct stream *stream, enum block_type type, uint16_t flags,
		const struct buffer *body)
{
	put_span(stream, type, flags, buffer_span(body));
}

void stream_put_if_full(struct stream *stream, enum block_type type, struct buffer *body)
{
	if (!body_is_full(body->size))
		return;
	stream_put(stream, type, 0, body);
	body->size = 0;
}

void stream_put_events(struct stream *stream, const struct event_table *events)
{
	/* Few enough to fit into the room that body_is_full() leaves. */
	const size_t ids_at_once = 4096;
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	VECTOR_FOR_EACH (event, &events->list) {
		const size_t count = (*event)->ids.count;
		for (size_t first = 0; first == 0 || first < count; first += ids_at_once) {
			event_fact_put(&body, *event, first, MIN(count - first, ids_at_once));
			stream_put_if_full(stream, BLOCK_EVENTS, &body);
		}
	}
	stream_put(stream, BLOCK_EVENTS, 0, &body);
}

void stream_put_totals(struct stream *stream, const struct event_totals *totals, size_t count)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	for (size_t i = 0; i < count; i++)
		totals_fact_put(&body, (uint32_t)i, &totals[i]);
	stream_put(stream, BLOCK_TOTALS, 0, &body);
}

void stream_put_round(struct stream *stream, const struct round_fact *round)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	round_fact_put(&body, round);
	stream_put(stream, BLOCK_ROUND, 0, &body);
}

void stream_open(struct stream *stream, struct stream_target target,
		 const struct preamble *preamble, uint64_t start_time)
{
	*stream = (struct stream){ .target = target };
	stream_begin(&stream->sealer, &stream->pending);
	struct host host = preamble->host;
	host.wall_time += start_time - host.start_time;
	host.start_time = start_time;
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	host_put(&body, &host);
	/* One damaged block must not cost the whole recording. */
	for (int copy = 0; copy < 2; copy++) {
		stream_put(stream, BLOCK_HOST, 0, &body);
		stream_put_events(stream, preamble->events);
	}
	struct cursor tracing = cursor_over(buffer_span(preamble->tracing), false);
	while (cursor_left(&tracing))
		put_span(stream, BLOCK_TRACING, 0,
			 cursor_bytes(&tracing, MIN(cursor_left(&tracing), BLOCK_MAX_RAW)));
}

struct error *stream_end(struct stream *stream, const struct end_fact *end)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	end_fact_put(&body, end);
	stream_put(stream, BLOCK_END, 0, &body);
	stream_flush(stream);
	return TAKE(stream->failure);
}

void stream_deinit(struct stream *stream)
{
	buffer_deinit(&stream->block.body);
	buffer_deinit(&stream->pending);
	error_destroy(stream->failure);
}

ZSTD_CCtx *stream_new_compressor(void)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	if (!zstd)
		out_of_memory();
	return zstd;
}
