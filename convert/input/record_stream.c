#include "convert/input/record_stream.h"

#include <inttypes.h>

#include "convert/input/swap.h"

static struct error *peek_to_end(const struct record_stream *stream, size_t size,
				 struct span *bytes)
{
	const uint64_t left = stream->end - MIN(stream->source->offset, stream->end);
	TRY(source_peek(stream->source, (size_t)MIN(size, left), bytes));
	bytes->size = (size_t)MIN(bytes->size, left);
	return NULL;
}

struct error *record_stream_peek(const struct record_stream *stream, struct span *bytes)
{
	const uint64_t offset = stream->source->offset;
	TRY(peek_to_end(stream, RECORD_HEADER_SIZE, bytes));
	if (!bytes->size && (stream->end == STREAM_OPEN_ENDED || offset >= stream->end))
		return NULL;
	const size_t size = swap_read_header(*bytes, stream->swapped).size;
	const bool has_header = bytes->size >= RECORD_HEADER_SIZE;
	if (has_header && (size < RECORD_HEADER_SIZE || size > stream->end - offset)) {
		recording_damaged(stream->recording,
				  "the record at byte %" PRIu64
				  " has an impossible size of %zu, so none after it can be found",
				  offset, size);
		bytes->size = 0;
		return NULL;
	}
	TRY(peek_to_end(stream, size, bytes));
	if (!has_header || bytes->size < size) {
		recording_damaged(stream->recording,
				  "it is cut short: the last complete record ends at byte %" PRIu64,
				  offset);
		bytes->size = 0;
	}
	return NULL;
}

struct error *record_stream_no_header(const struct source *source)
{
	return error_advise(error_new("%s is incomplete or damaged before its events are described",
				      source->name),
			    "nothing can be saved: copy it or record it again");
}

struct error *record_stream_read_ids(struct source *source, struct section section, uint64_t *total,
				     struct buffer *ids)
{
	if (!section_lies_in(source, section))
		return record_stream_no_header(source);
	*total += section.size;
	if (*total > MAX_EVENT_IDS * sizeof(uint64_t))
		return error_new("there are more event ids than the limit of %zu", MAX_EVENT_IDS);
	return source_read_at(source, section.offset, (size_t)section.size, ids);
}

static struct error *check_event(const struct event_table *events, const struct event *event)
{
	const struct event *first = events->list.items[0];
	const struct sample_layout *layout = &event->layout;
	if (event == first || (layout->head.id && layout->head.id == first->layout.head.id &&
			       layout->trailer.id == first->layout.trailer.id))
		return NULL;
	return error_advise(
		error_new("it has several events, but its records do not say which they belong to"),
		"record one event at a time, or with PERF_SAMPLE_IDENTIFIER in all");
}

struct error *record_stream_add_event(struct event_table *events,
				      const struct perf_event_attr *attr, struct cursor ids)
{
	struct event *event;
	TRY(event_table_add(events, attr, &event));
	while (cursor_left(&ids) >= sizeof(uint64_t))
		TRY(event_table_add_id(events, event, cursor_u64(&ids)));
	return check_event(events, event);
}
