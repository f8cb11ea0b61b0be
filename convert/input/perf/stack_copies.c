/*
 * perf stores each stack copy at the size that was asked for, and most of a large one is unused.
 * Reading around those bytes saves copying them, and holding them until they are in order.
 */
#include "convert/input/perf/reader.h"
#include "convert/input/swap.h"
#include "libutil/os/io.h"

#define CHUNK_SIZE (256 * KIB)
/* One read takes the end of a sample and the next one's fields up to its stack copy. */
#define WINDOW_SIZE (2 * KIB)
#define FIELDS_BEFORE_COPY                                                                       \
	(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | \
	 PERF_SAMPLE_REGS_USER)

struct window {
	struct source *source;
	uint64_t offset;
	struct buffer bytes;
};

static void window_deinit(struct window *window)
{
	buffer_deinit(&window->bytes);
}

/* Gives `size` bytes at `offset`, or all that the file has. They last until the next call. */
static struct error *look(struct window *window, uint64_t offset, size_t size, struct span *bytes)
{
	if (offset < window->offset || offset + size > window->offset + window->bytes.size) {
		TRY(source_read_at(window->source, offset, size + WINDOW_SIZE, &window->bytes));
		window->offset = offset;
	}
	struct cursor c = cursor_over(buffer_span(&window->bytes), false);
	cursor_seek(&c, offset - window->offset);
	*bytes = cursor_bytes(&c, MIN(size, cursor_left(&c)));
	return NULL;
}

static struct error *copy(const struct source *source, uint64_t offset, size_t size,
			  struct buffer *out)
{
	size_t got = 0;
	TRY(io_read_at(source->fd, source->name, source->origin + offset, buffer_reserve(out, size),
		       size, &got));
	out->size += got;
	return got == size ? NULL : error_new("%s shrank while it was being read", source->name);
}

/* The offset of the stack copy's size field in a sample that starts with `head`; 0 if none is
 * found. */
static size_t find_copy(const struct event_table *events, struct span head)
{
	const struct event *event = event_table_by_record(events, head);
	if (!event || !(event->layout.sample_type & PERF_SAMPLE_STACK_USER))
		return 0;
	struct sample_layout layout = event->layout;
	layout.sample_type &= FIELDS_BEFORE_COPY;
	struct sample_tail tail;
	const bool whole = sample_parse_tail(&layout, head, false, &tail);
	return whole && tail.stack_from + WORD <= head.size ? tail.stack_from : 0;
}

/* Appends nothing unless the record is a sample with a sound stack copy. */
static struct error *copy_trimmed(const struct event_table *events, struct window *window,
				  uint64_t offset, size_t size, struct buffer *out)
{
	struct span head, end;
	TRY(look(window, offset, MIN(size, WINDOW_SIZE * 3 / 4), &head));
	const size_t copy_at = head.size ? find_copy(events, head) : 0;
	const uint64_t room = sample_word(head.data, copy_at, 0);
	if (!room || room > size || room % WORD || copy_at + WORD + room + WORD > size)
		return NULL;
	const size_t start = out->size;
	buffer_put(out, head.data, copy_at);
	const size_t after = copy_at + WORD + (size_t)room;
	TRY(look(window, offset + after, size - after, &end));
	struct cursor c = cursor_over(end, false);
	const uint64_t used = cursor_u64(&c);
	if (c.overrun || !used || used > room) {
		out->size = start;
		return NULL;
	}
	buffer_put_u64(out, ALIGN_UP(used, WORD));
	TRY(copy(window->source, offset + copy_at + WORD, (size_t)ALIGN_UP(used, WORD), out));
	buffer_put_span(out, end);
	record_set_size(out, start);
	return NULL;
}

struct error *perf_copies_read_trimmed(struct perf_reader *reader, struct buffer *out)
{
	struct source *source = reader->stream.source;
	CLEANUP(window_deinit) struct window window = { .source = source };
	const uint64_t end = MIN(reader->stream.end, source->size);
	uint64_t offset = source->offset;
	buffer_reserve(out, CHUNK_SIZE + RECORD_MAX_SIZE);
	while (out->size < CHUNK_SIZE && offset + RECORD_HEADER_SIZE <= end) {
		struct span bytes;
		TRY(look(&window, offset, RECORD_HEADER_SIZE, &bytes));
		const struct perf_event_header header = swap_read_header(bytes, false);
		if (header.size < RECORD_HEADER_SIZE || header.size > end - offset ||
		    perf_record_has_payload(header.type))
			break;
		const size_t size_before = out->size;
		if (header.type == PERF_RECORD_SAMPLE)
			TRY(copy_trimmed(&reader->recorded, &window, offset, header.size, out));
		if (out->size == size_before) {
			TRY(look(&window, offset, header.size, &bytes));
			buffer_put_span(out, bytes);
		}
		offset += header.size;
	}
	return source_seek(source, offset);
}
