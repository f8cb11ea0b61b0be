/* OProfile's OPFILE stream. It has no times, so it is read twice: see operf_plan.h. */
#include "convert/input/input.h"
#include "convert/input/operf/plan.h"
#include "convert/input/record_stream.h"
#include "convert/input/swap.h"

/* With its NUL; early versions follow that with a stray byte. */
#define MAGIC "OPFILE"
#define MAGIC_FIELD_SIZE 8
#define HEADER_SIZE 56
#define FLUSH_SIZE (256 * KIB)

struct operf_header {
	uint64_t entry_size;
	struct section attrs;
	struct section data; /* Its `size` is where it ends, or 0. */
	bool is_pipe_form;
};

struct operf_reader {
	struct record_stream stream;
	struct feed *feed;
	struct operf_plan *plan;
	struct buffer out;
};

static bool has_magic(struct span head)
{
	return head.size >= sizeof(MAGIC) && memcmp(head.data, MAGIC, sizeof(MAGIC)) == 0;
}

static struct section read_section(struct cursor *c)
{
	const uint64_t size = cursor_u64(c);
	return (struct section){ cursor_u64(c), size };
}

static struct error *read_header(struct record_stream *stream, struct operf_header *header)
{
	struct span bytes;
	TRY(source_peek(stream->source, HEADER_SIZE + sizeof(uint64_t), &bytes));
	struct cursor c = cursor_over(bytes, false);
	cursor_skip(&c, MAGIC_FIELD_SIZE);
	const uint64_t size = cursor_u64(&c);
	c.swapped = stream->swapped = size == __builtin_bswap64(HEADER_SIZE);
	*header = (struct operf_header){ .entry_size = cursor_u64(&c) };
	header->attrs = read_section(&c);
	header->data = read_section(&c);
	/* The pipe form's attrs follow at once, and its offsets are whatever memory held. */
	cursor_skip(&c, offsetof(struct perf_event_attr, size));
	header->is_pipe_form = cursor_u32(&c) == header->entry_size - SECTION_SIZE &&
			       (header->attrs.offset <= HEADER_SIZE ||
				header->data.offset != header->attrs.offset + header->attrs.size);
	if (header->is_pipe_form) {
		header->attrs.offset = HEADER_SIZE;
		header->data = (struct section){ HEADER_SIZE + header->attrs.size, 0 };
	}
	if (c.overrun || (size != HEADER_SIZE && !c.swapped) ||
	    header->entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE ||
	    header->entry_size > MAX_ATTR_SIZE || header->attrs.size < header->entry_size ||
	    !section_lies_in(stream->source, header->attrs))
		return record_stream_no_header(stream->source);
	return NULL;
}

/* In the pipe form, the ids follow the attrs in turn, and the records follow them. */
static struct error *read_attrs(const struct record_stream *stream, struct operf_header *header)
{
	CLEANUP(buffer_deinit) struct buffer entry = { 0 };
	CLEANUP(buffer_deinit) struct buffer ids = { 0 };
	const size_t entry_size = (size_t)header->entry_size;
	uint64_t id_bytes = 0;
	for (uint64_t at = 0; at + entry_size <= header->attrs.size; at += entry_size) {
		TRY(source_read_at(stream->source, header->attrs.offset + at, entry_size, &entry));
		struct cursor c = cursor_over(buffer_span(&entry), stream->swapped);
		struct perf_event_attr attr;
		swap_read_attr(cursor_bytes(&c, entry_size - SECTION_SIZE), c.swapped, &attr);
		struct section section = read_section(&c);
		if (header->is_pipe_form) {
			section.offset = header->data.offset;
			header->data.offset += section.size;
		}
		TRY(record_stream_read_ids(stream->source, section, &id_bytes, &ids));
		TRY(record_stream_add_event(&stream->recording->events, &attr,
					    cursor_over(buffer_span(&ids), c.swapped)));
	}
	return NULL;
}

static struct error *learn(struct operf_reader *reader, struct span record)
{
	return operf_plan_learn(reader->plan, record);
}

static struct error *put(struct operf_reader *reader, struct span record)
{
	operf_plan_put(reader->plan, record);
	return reader->out.size >= FLUSH_SIZE ? feed_built(reader->feed, &reader->out) : NULL;
}

static struct error *visit_all(struct operf_reader *reader, uint64_t start,
			       struct error *(*visit)(struct operf_reader *, struct span))
{
	const struct record_stream *stream = &reader->stream;
	struct source *source = stream->source;
	TRY(source_seek(source, start));
	for (;;) {
		struct span bytes;
		TRY(record_stream_peek(stream, &bytes));
		if (!bytes.size)
			return NULL;
		const struct perf_event_header header = swap_read_header(bytes, stream->swapped);
		bytes.size = header.size;
		if (stream->swapped)
			swap_kernel_records(&stream->recording->events,
					    chunk_writable(source->chunk, bytes), bytes.size);
		if (header.type < RECORD_FIRST_USER_TYPE)
			TRY(visit(reader, bytes));
		else
			stream->recording->unknown_records += visit == learn;
		source_consume(source, bytes.size);
	}
}

static void reader_deinit(struct operf_reader *reader)
{
	operf_plan_destroy(reader->plan);
	buffer_deinit(&reader->out);
}

static struct error *read_operf(struct source *source, struct feed *feed)
{
	CLEANUP(reader_deinit) struct operf_reader reader = {
		.stream = { source, feed->recording, STREAM_OPEN_ENDED, false },
		.feed = feed,
		.plan = operf_plan_create(&feed->recording->events),
	};
	struct operf_header header;
	TRY(source_make_seekable(source));
	TRY(read_header(&reader.stream, &header));
	TRY(read_attrs(&reader.stream, &header));
	if (header.data.size >= header.data.offset && header.data.size)
		reader.stream.end = MIN(header.data.size, STREAM_OPEN_ENDED - 1);
	else if (!header.is_pipe_form)
		recording_damaged(feed->recording, "its recorder did not finish it");

	TRY(visit_all(&reader, header.data.offset, learn));
	reader.stream.end = source->offset;
	feed->keeps_order = true;
	operf_plan_start(reader.plan, &reader.out);
	TRY(visit_all(&reader, header.data.offset, put));
	operf_plan_finish(reader.plan);
	return feed_built(feed, &reader.out);
}

const struct input_format operf_format = { "operf", has_magic, read_operf, false };
