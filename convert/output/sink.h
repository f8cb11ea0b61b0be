/*
 * sink: a buffered output. Writers append to `bytes` and call sink_drain() now and then.
 * The first failure is kept for sink_finish(). A reader that closes its pipe is no failure.
 */
#ifndef CONVERT_OUTPUT_SINK_H
#define CONVERT_OUTPUT_SINK_H

#include "libutil/buffer.h"
#include "libutil/os/outfile.h"

#define SINK_BLOCK (256 * KIB)

struct sink {
	struct outfile *file; /* NULL if it is not in use. */
	struct buffer bytes;
	uint64_t written;
	struct error *failure;
	bool is_closed; /* By its reader. */
};

MUST_CHECK struct error *sink_open(struct sink *sink, const char *path, mode_t mode);
void sink_deinit(struct sink *sink);

void sink_flush(struct sink *sink);

static inline void sink_drain(struct sink *sink)
{
	if (sink->bytes.size >= SINK_BLOCK)
		sink_flush(sink);
}

static inline uint64_t sink_offset(const struct sink *sink)
{
	return sink->written + sink->bytes.size;
}

/* Writes what is left, and hands over the first failure. The file still has no name. */
MUST_CHECK struct error *sink_finish(struct sink *sink);

#endif
