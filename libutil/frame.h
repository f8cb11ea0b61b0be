/*
 * frame: the envelope of a kprof stream, as kprof-session(5) lays it out.
 * Compressing a frame is apart from sealing it, so that one body can go into several streams.
 */
#ifndef LIBUTIL_FRAME_H
#define LIBUTIL_FRAME_H

#include <zstd.h>

#include "libutil/buffer.h"
#include "libutil/cursor.h"

#define STREAM_MAGIC "KPROFSES"
#define STREAM_VERSION 1
/* Two copies, as every checksum hangs on the id in it. */
#define STREAM_HEADER_SIZE 64
#define FRAME_SYNC "KFRM"
#define FRAME_HEADER_SIZE 40
#define FRAME_MAX_RAW MIB
/* Of a body with FRAME_REPEATS, once they are filled in. */
#define FRAME_MAX_EXPANDED (4 * MIB)

enum frame_type {
	FRAME_HOST = 1,
	FRAME_EVENTS,
	FRAME_SIDEBAND, /* Records that change what an address means. */
	FRAME_SAMPLES,	/* All other records. */
	FRAME_ROUND,
	FRAME_TOTALS,
	FRAME_END,
	FRAME_IDENTITIES,
	FRAME_FILE,
	FRAME_KERNEL_SYMBOLS,
	FRAME_TRACING,
};

enum frame_flag {
	FRAME_REQUIRED = 1, /* A reader that does not know the type must stop. */
	FRAME_ZSTD = 2,
	FRAME_REPEATS = 4,
};

struct stream_header {
	uint16_t version;	/* Of the writer. */
	uint16_t oldest_reader; /* The lowest version that can read it. */
	uint64_t id;
	bool swapped;
	bool damaged; /* One of the two copies is. */
};

struct frame_header {
	uint16_t type;
	uint16_t flags;
	uint32_t sequence;
	/* Sideband frames before this one: tells whether a missing frame could change a name. */
	uint32_t sideband_count;
	uint32_t stored_size;
	uint32_t raw_size;
	uint64_t body_checksum;
};

/* True if this version knows its type and all its flags. */
static inline bool frame_is_known(const struct frame_header *header)
{
	return header->type >= FRAME_HOST && header->type <= FRAME_TRACING &&
	       !(header->flags & ~(FRAME_REQUIRED | FRAME_ZSTD | FRAME_REPEATS));
}

/* A body as it is stored. */
struct frame {
	uint16_t type;
	uint16_t flags;
	uint32_t raw_size;
	struct buffer body;
};

struct stream_writer {
	uint64_t id;
	uint32_t sequence;
	uint32_t sideband_count;
};

/* Starts a stream with a fresh id, and appends its header. */
void stream_begin(struct stream_writer *stream, struct buffer *out);
/* Replaces the frame's body with `raw`, of at most FRAME_MAX_RAW, compressed if that pays. */
void frame_fill(struct frame *frame, ZSTD_CCtx *zstd, enum frame_type type, uint16_t flags,
		struct span raw);
/* Appends the frame as the stream's next. */
void stream_put_frame(struct stream_writer *stream, const struct frame *frame, struct buffer *out);

/* True if either copy of the header starts with the magic, or `head` is a start of it. */
bool stream_has_magic(struct span head);
/* False if neither copy is whole. */
bool stream_header_parse(struct span head, struct stream_header *out);
/* False unless `bytes` starts with a sound frame header of this stream. */
bool frame_header_parse(const struct stream_header *stream, struct span bytes,
			struct frame_header *out);

bool frame_body_is_sound(const struct stream_header *stream, const struct frame_header *header,
			 struct span stored);

/*
 * Replaces `out` with the contents of a sound body; false if they make no sense.
 * `scratch` is working room. Threads may call this at once, each with its own `zstd`.
 */
bool frame_decode(const struct stream_header *stream, const struct frame_header *header,
		  struct span stored, ZSTD_DCtx *zstd, struct buffer *scratch, struct buffer *out);

/*
 * Appends one step of a FRAME_REPEATS body: `literal`, then `length` bytes that equal those
 * `distance` back in the expanded body. The distance is at least the length.
 */
void frame_put_repeat(struct buffer *body, struct span literal, uint32_t length, uint32_t distance);

#endif
