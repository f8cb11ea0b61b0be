/* The records of a perf.data: the kernel's go to the feed, and perf's own end here. */
#include <inttypes.h>

#include "convert/input/perf/reader.h"
#include "convert/input/swap.h"

#define INFLATED_CHUNK_SIZE (512 * KIB)
#define MAX_EXPANSION 4096
/* A tight loop's samples differ in a few bytes, even if each has 64 KiB of stack. */
#define MAX_COPY_EXPANSION 16384
#define FREE_EXPANSION (64 * MIB)

static void stop(struct perf_reader *reader, const char *cause)
{
	recording_damaged(reader->recording, "%s at byte %" PRIu64 ", so the rest cannot be read",
			  cause, reader->stream.source->offset);
	reader->has_stopped = true;
}

static struct error *read_attr(struct perf_reader *reader, struct cursor body)
{
	struct cursor attr = body;
	cursor_skip(&attr, offsetof(struct perf_event_attr, size));
	const uint32_t size = cursor_u32(&attr);
	const struct span bytes = cursor_bytes(&body, MAX(size, PERF_ATTR_SIZE_VER0));
	CLEANUP(error_destroyp) struct error *err =
		body.overrun ? NULL : perf_events_add(reader, bytes, cursor_rest(&body));
	/* Once records have gone on, they are worth saving. */
	if (err && !reader->settled_events)
		return TAKE(err);
	if (err || body.overrun)
		stop(reader, "an event's description is damaged or unusable");
	return NULL;
}

/* No record after a round is older than the newest one before the previous round. */
static struct error *finish_round(struct perf_reader *reader)
{
	const uint64_t complete_before = reader->newest_at_last_round;
	reader->newest_at_last_round = reader->feed->newest_time;
	return reader->repair.is_needed ? perf_repair_round(reader, complete_before) :
					  feed_round(reader->feed, complete_before);
}

/* For one of perf's own records that holds all its bytes itself. */
static struct error *read_plain(struct perf_reader *reader, uint32_t type, struct cursor record)
{
	struct cursor body = record;
	cursor_skip(&body, RECORD_HEADER_SIZE);
	switch (type) {
	case RECORD_HEADER_ATTR:
		return read_attr(reader, body);
	case RECORD_FINISHED_ROUND:
		return reader->ignores_rounds ? NULL : finish_round(reader);
	case RECORD_HEADER_EVENT_TYPE:
		perf_events_add_type(reader, body);
		break;
	case RECORD_HEADER_BUILD_ID:
		perf_build_ids_read(reader->recording, record);
		break;
	case RECORD_EVENT_UPDATE:
		perf_events_update(reader, body);
		break;
	case RECORD_HEADER_FEATURE: {
		const uint64_t number = cursor_u64(&body);
		perf_feature_read(reader, number, cursor_rest(&body));
		break;
	}
	default:
		reader->recording->unknown_records += type > RECORD_COMPRESSED2;
	}
	return NULL;
}

static struct error *read_kernel_records(struct perf_reader *reader, struct chunk *chunk,
					 struct cursor *run)
{
	perf_events_settle(reader);
	struct span bytes = { run->data + run->pos, cursor_left(run) };
	if (reader->stream.swapped)
		bytes.size = swap_kernel_records(&reader->recorded, chunk_writable(chunk, bytes),
						 bytes.size);
	struct cursor native = cursor_over(bytes, false);
	TRY(reader->repair.is_needed ? perf_repair_records(reader, &native) :
				       feed_records(reader->feed, chunk, &native));
	cursor_skip(run, native.pos);
	return NULL;
}

/* Reads up to the first record that is not complete, or that stands for bytes beyond its own. */
static struct error *read_run(struct perf_reader *reader, struct chunk *chunk, struct cursor *run)
{
	while (!reader->has_stopped && cursor_left(run)) {
		const struct perf_event_header header = swap_read_header(
			(struct span){ run->data + run->pos, cursor_left(run) }, run->swapped);
		if (header.size < RECORD_HEADER_SIZE || header.size > cursor_left(run) ||
		    perf_record_has_payload(header.type))
			break;
		if (header.type < RECORD_FIRST_USER_TYPE)
			TRY(read_kernel_records(reader, chunk, run));
		else
			TRY(read_plain(reader, header.type,
				       cursor_over(cursor_bytes(run, header.size), run->swapped)));
	}
	return NULL;
}

static struct span inflated_rest(const struct perf_inflater *inflater)
{
	const struct buffer *bytes = &inflater->chunk->bytes;
	return (struct span){ bytes->data + inflater->consumed, bytes->size - inflater->consumed };
}

/* Others may point into the chunk, so the start of a record moves on to a new one. */
static void renew_chunk(struct perf_inflater *inflater)
{
	struct chunk *fresh = chunk_create();
	buffer_reserve(&fresh->bytes, INFLATED_CHUNK_SIZE);
	if (inflater->chunk)
		buffer_put_span(&fresh->bytes, inflated_rest(inflater));
	chunk_release(inflater->chunk);
	inflater->chunk = fresh;
	inflater->consumed = 0;
}

static struct error *read_inflated(struct perf_reader *reader)
{
	struct perf_inflater *inflater = &reader->inflater;
	const unsigned limit = reader->has_large_copies ? MAX_COPY_EXPANSION : MAX_EXPANSION;
	if (inflater->bytes_out > FREE_EXPANSION + inflater->bytes_in * limit)
		return error_new("its compressed records expand beyond the limit of %u to 1",
				 limit);
	struct cursor run = cursor_over(inflated_rest(inflater), reader->stream.swapped);
	TRY(read_run(reader, inflater->chunk, &run));
	inflater->consumed += run.pos;
	const struct span rest = inflated_rest(inflater);
	if (!reader->has_stopped && rest.size >= RECORD_HEADER_SIZE &&
	    swap_read_header(rest, run.swapped).size <= rest.size)
		stop(reader, "a compressed record is damaged");
	return NULL;
}

static struct error *inflate(struct perf_reader *reader, struct span compressed)
{
	struct perf_inflater *inflater = &reader->inflater;
	if (!inflater->zstd && !(inflater->zstd = ZSTD_createDCtx()))
		out_of_memory();
	ZSTD_inBuffer in = { compressed.data, compressed.size, 0 };
	inflater->bytes_in += compressed.size;
	for (bool is_full = false; !reader->has_stopped && (in.pos < in.size || is_full);) {
		if (!inflater->chunk ||
		    inflater->chunk->bytes.size == inflater->chunk->bytes.capacity)
			renew_chunk(inflater);
		struct buffer *bytes = &inflater->chunk->bytes;
		ZSTD_outBuffer out = { bytes->data, bytes->capacity, bytes->size };
		const size_t result = ZSTD_decompressStream(inflater->zstd, &out, &in);
		inflater->bytes_out += out.pos - bytes->size;
		bytes->size = out.pos;
		is_full = out.pos == out.size;
		TRY(read_inflated(reader));
		if (ZSTD_isError(result) && !reader->has_stopped)
			stop(reader, "the compressed data is damaged");
	}
	return NULL;
}

static struct error *read_tracing_data(struct perf_reader *reader, uint32_t size)
{
	struct span bytes;
	TRY(perf_feature_check_size(size));
	TRY(source_peek(reader->stream.source, size, &bytes));
	if (bytes.size >= size)
		perf_feature_read(reader, FEATURE_TRACING_DATA, (struct span){ bytes.data, size });
	return NULL;
}

/* `bytes` starts with the whole record. */
static struct error *read_with_payload(struct perf_reader *reader, struct span bytes)
{
	struct source *source = reader->stream.source;
	const struct perf_event_header header = swap_read_header(bytes, reader->stream.swapped);
	struct cursor body =
		cursor_over((struct span){ bytes.data, header.size }, reader->stream.swapped);
	cursor_skip(&body, RECORD_HEADER_SIZE);
	const uint64_t size = header.type == RECORD_COMPRESSED		? cursor_left(&body) :
			      header.type == RECORD_HEADER_TRACING_DATA ? cursor_u32(&body) :
									  cursor_u64(&body);
	if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2) {
		TRY(inflate(reader, cursor_bytes(&body, size)));
		if (body.overrun)
			stop(reader, "a compressed record is damaged");
		source_consume(source, header.size);
		return NULL;
	}
	source_consume(source, header.size);
	const uint64_t start = source->offset;
	if (!body.overrun && size <= reader->stream.end - start) {
		if (header.type == RECORD_HEADER_TRACING_DATA)
			TRY(read_tracing_data(reader, (uint32_t)size));
		TRY(source_skip(source, size));
	}
	if (body.overrun || source->offset - start != size)
		stop(reader, "a block of trace data is incomplete or damaged");
	else if (header.type == RECORD_AUXTRACE)
		reader->trace_bytes += size;
	return NULL;
}

/* Reads what can be read without the unused parts of stack copies, which may be nothing. */
static struct error *read_trimmed(struct perf_reader *reader)
{
	for (bool progress = true; progress && !reader->has_stopped;) {
		CLEANUP(chunk_releasep) struct chunk *chunk = chunk_create();
		TRY(perf_copies_read_trimmed(reader, &chunk->bytes));
		struct cursor run = cursor_over(buffer_span(&chunk->bytes), false);
		TRY(read_run(reader, chunk, &run));
		progress = run.size;
	}
	return NULL;
}

struct error *perf_records_read(struct perf_reader *reader)
{
	struct source *source = reader->stream.source;
	/* Only the file form has told its events yet, and it is always seekable. */
	if (reader->has_large_copies && !reader->stream.swapped)
		TRY(read_trimmed(reader));
	while (!reader->has_stopped) {
		struct span bytes;
		TRY(record_stream_peek(&reader->stream, &bytes));
		if (!bytes.size)
			break;
		struct cursor run = cursor_over(bytes, reader->stream.swapped);
		TRY(read_run(reader, source->chunk, &run));
		if (run.pos)
			source_consume(source, run.pos);
		else
			TRY(read_with_payload(reader, bytes));
	}
	if (!reader->has_stopped && reader->inflater.chunk && inflated_rest(&reader->inflater).size)
		recording_damaged(reader->recording, "its compressed data ends inside a record");
	perf_events_settle(reader);
	return perf_repair_flush(reader);
}
