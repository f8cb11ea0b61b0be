/*
 * outbuf: a buffered output. Writers append to `bytes` and call outbuf_drain() now and then.
 * The first failure is kept for outbuf_finish(). A reader that closes its pipe is no failure.
 */
#ifndef CONVERT_OUTPUT_OUTBUF_H
#define CONVERT_OUTPUT_OUTBUF_H

#include "libutil/buffer.h"
#include "libutil/os/outfile.h"

#define OUTBUF_BLOCK (256 * KIB)

struct outbuf {
	struct outfile *file; /* With none, the bytes stay here. */
	struct buffer bytes;
	uint64_t written;
	struct error *failure;
	bool is_closed; /* By its reader. */
};

MUST_CHECK struct error *outbuf_open(struct outbuf *outbuf, const char *path, mode_t mode);
void outbuf_deinit(struct outbuf *outbuf);

void outbuf_flush(struct outbuf *outbuf);

static inline void outbuf_drain(struct outbuf *outbuf)
{
	if (outbuf->bytes.size >= OUTBUF_BLOCK && outbuf->file)
		outbuf_flush(outbuf);
}

static inline uint64_t outbuf_offset(const struct outbuf *outbuf)
{
	return outbuf->written + outbuf->bytes.size;
}

/* Writes what is left, and hands over the first failure. The file still has no name. */
MUST_CHECK struct error *outbuf_finish(struct outbuf *outbuf);

#endif
