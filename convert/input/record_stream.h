/*
 * record_stream: what the files of perf and operf share: attrs with ids, then a bare run of
 * records. Nothing marks where a record starts, so reading ends at the first one that is not
 * complete.
 */
#ifndef CONVERT_INPUT_RECORD_STREAM_H
#define CONVERT_INPUT_RECORD_STREAM_H

#include "convert/core/recording.h"
#include "convert/input/source.h"

#define STREAM_OPEN_ENDED UINT64_MAX
#define SECTION_SIZE 16
#define MAX_ATTR_SIZE 4096

/* A part of a file that its header points to. */
struct section {
	uint64_t offset;
	uint64_t size;
};

static inline bool section_lies_in(const struct source *source, struct section section)
{
	return !section.size ||
	       (section.offset <= source->size && section.size <= source->size - section.offset);
}

struct record_stream {
	struct source *source;
	struct recording *recording; /* Is told of damage. */
	uint64_t end;		     /* The offset after the last record, or STREAM_OPEN_ENDED. */
	bool swapped;
};

/*
 * Gives the bytes at hand, which start with a whole record. There are none at the end, nor at
 * a cut or an impossible size, which it notes as damage.
 */
MUST_CHECK struct error *record_stream_peek(const struct record_stream *stream, struct span *bytes);

/* The bytes of `chunk` that `bytes` points to, for changing them in place. */
static inline uint8_t *chunk_writable(struct chunk *chunk, struct span bytes)
{
	return chunk->bytes.data + (bytes.data - chunk->bytes.data);
}

/* The error for an input that ends before its events are described. */
MUST_CHECK struct error *record_stream_no_header(const struct source *source);

/* Replaces `ids` with one attr's. `*total` counts the bytes for all attrs, against their limit. */
MUST_CHECK struct error *record_stream_read_ids(struct source *source, struct section section,
						uint64_t *total, struct buffer *ids);
/* Adds an event and its u64 ids. It fails if records could not be told from the first event's. */
MUST_CHECK struct error *record_stream_add_event(struct event_table *events,
						 const struct perf_event_attr *attr,
						 struct cursor ids);

#endif
