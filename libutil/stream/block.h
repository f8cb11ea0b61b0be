/*
 * block: the envelope of a kprof stream, as kprof-session(5) lays it out.
 * Compressing a block is apart from sealing it, so that one body can go into several streams.
 */
#ifndef LIBUTIL_STREAM_BLOCK_H
#define LIBUTIL_STREAM_BLOCK_H

#include <zstd.h>

#include "libutil/buffer.h"
#include "libutil/cursor.h"

#define STREAM_MAGIC "KPROFSES"
#define STREAM_VERSION 1
/* Two copies, as every checksum hangs on the id in it. */
#define STREAM_HEADER_SIZE 64
#define BLOCK_SYNC "KFRM"
#define BLOCK_HEADER_SIZE 40
#define BLOCK_MAX_RAW MIB
/* Of a body with BLOCK_REPEATS, once they are filled in. */
#define BLOCK_MAX_EXPANDED (4 * MIB)

/* What a converter writes to the recorder that started it, before the stream begins. */
enum { READY_TO_READ = 'r', READY_TO_DRAW = 'd' };
#define READY_VARIABLE "KPROF_READY_FD"

enum block_type {
	BLOCK_HOST = 1,
	BLOCK_EVENTS,
	BLOCK_SIDEBAND, /* Records that change what an address means. */
	BLOCK_SAMPLES,	/* All other records. */
	BLOCK_ROUND,
	BLOCK_TOTALS,
	BLOCK_END,
	BLOCK_IDENTITIES,
	BLOCK_FILE,
	BLOCK_KERNEL_SYMBOLS,
	BLOCK_TRACING,
	BLOCK_FORGOTTEN,
};

enum block_flag {
	BLOCK_REQUIRED = 1, /* A reader that does not know the type must stop. */
	BLOCK_ZSTD = 2,
	BLOCK_REPEATS = 4,
};

struct stream_header {
	uint16_t version;	/* Of the writer. */
	uint16_t oldest_reader; /* The lowest version that can read it. */
	uint64_t id;
	bool swapped;
	bool damaged; /* One of the two copies is. */
};

struct block_header {
	uint16_t type;
	uint16_t flags;
	uint32_t sequence;
	/* Sideband blocks before this one: tells whether a missing block could change a name. */
	uint32_t sideband_count;
	uint32_t stored_size;
	uint32_t raw_size;
	uint64_t body_checksum;
};

/* True if this version knows its type and all its flags. */
static inline bool block_is_known(const struct block_header *header)
{
	return header->type >= BLOCK_HOST && header->type <= BLOCK_FORGOTTEN &&
	       !(header->flags & ~(BLOCK_REQUIRED | BLOCK_ZSTD | BLOCK_REPEATS));
}

/* A body as it is stored. */
struct block {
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
/* Replaces the block's body with `raw`, of at most BLOCK_MAX_RAW, compressed if that pays. */
void block_fill(struct block *block, ZSTD_CCtx *zstd, enum block_type type, uint16_t flags,
		struct span raw);
/* The same for samples that have only fields of a fixed size. */
void block_fill_flat_samples(struct block *block, ZSTD_CCtx *zstd, struct span raw);
/* Appends the block as the stream's next. */
void stream_put_block(struct stream_writer *stream, const struct block *block, struct buffer *out);

/* True if either copy of the header starts with the magic, or `head` is a start of it. */
bool stream_has_magic(struct span head);
/* False if neither copy is whole. */
bool stream_header_parse(struct span head, struct stream_header *out);
/* False unless `bytes` starts with a sound block header of this stream. */
bool block_header_parse(const struct stream_header *stream, struct span bytes,
			struct block_header *out);

bool block_body_is_sound(const struct stream_header *stream, const struct block_header *header,
			 struct span stored);

/*
 * Replaces `out` with the contents of a sound body; false if they make no sense.
 * `scratch` is working room. Threads may call this at once, each with its own `zstd`.
 */
bool block_decode(const struct stream_header *stream, const struct block_header *header,
		  struct span stored, ZSTD_DCtx *zstd, struct buffer *scratch, struct buffer *out);

/*
 * Appends one step of a BLOCK_REPEATS body: `literal`, then `length` bytes that equal those
 * `distance` back in the expanded body. The distance is at least the length.
 */
void block_put_repeat(struct buffer *body, struct span literal, uint32_t length, uint32_t distance);

#endif
