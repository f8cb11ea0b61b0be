/*
 * stream: writes the blocks of one recording to a descriptor.
 * The first failure sticks, and nothing is written after it.
 */
#ifndef RECORD_OUTPUT_STREAM_H
#define RECORD_OUTPUT_STREAM_H

#include "libutil/stream/block.h"
#include "libutil/stream/facts.h"
#include "libutil/stream/host.h"

/* What every recording of a run starts with. It does not change once writing has begun. */
struct preamble {
	struct host host;
	const struct event_table *events;
	const struct buffer *tracing;
};

/* Where a stream goes, and what it borrows. */
struct stream_target {
	int fd;
	const char *name;
	ZSTD_CCtx *zstd;
	_Atomic uint64_t *progress; /* Grows with each write, for other threads to see. */
};

struct stream {
	struct stream_target target;
	struct stream_writer sealer;
	struct block block;
	struct buffer pending;
	uint64_t size; /* Written so far. */
	struct error *failure;
};

/* Starts a recording whose samples begin at `start_time`. */
void stream_open(struct stream *stream, struct stream_target target,
		 const struct preamble *preamble, uint64_t start_time);
/* Writes the end block and all that is pending. */
MUST_CHECK struct error *stream_end(struct stream *stream, const struct end_fact *end);
void stream_deinit(struct stream *stream);

NEVER_NULL ZSTD_CCtx *stream_new_compressor(void);

/* These two skip an empty body. */
void stream_put(struct stream *stream, enum block_type type, uint16_t flags,
		const struct buffer *body);
void stream_put_packed(struct stream *stream, const struct block *block);
void stream_put_events(struct stream *stream, const struct event_table *events);
void stream_put_totals(struct stream *stream, const struct event_totals *totals, size_t count);
void stream_put_round(struct stream *stream, const struct round_fact *round);
/* Writes `body` as a block and empties it, once it is too full for one more record or fact. */
void stream_put_if_full(struct stream *stream, enum block_type type, struct buffer *body);
void stream_flush(struct stream *stream);

static inline bool body_is_full(size_t size)
{
	return size > BLOCK_MAX_RAW - 2 * (size_t)RECORD_MAX_SIZE;
}

#endif
