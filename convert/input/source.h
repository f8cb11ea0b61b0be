/*
 * source: the bytes of an input, the same from a file, a FIFO or a pipe, however they arrive.
 * A reader asks for as many as it needs, looks at them in place, and consumes what it has used.
 */
#ifndef CONVERT_INPUT_SOURCE_H
#define CONVERT_INPUT_SOURCE_H

#include <sys/stat.h>

#include "convert/input/mapper.h"

struct source {
	int fd;
	char *name; /* For messages. */
	struct stat status;
	bool is_seekable;
	uint64_t origin;       /* Where the input starts in a seekable file. */
	uint64_t size;	       /* Of a seekable input. */
	uint64_t offset;       /* Of the first byte not yet consumed. */
	struct chunk *chunk;   /* Holds the bytes at hand; share it to keep them. */
	size_t consumed;       /* Of the chunk. */
	struct mapper *mapper; /* NULL until it is needed. */
	bool at_end;
	uint64_t opened_at;
	uint64_t progress_at;
};

/* "-" is standard input. */
MUST_CHECK struct error *source_open(struct source *source, const char *path);
void source_deinit(struct source *source);

/*
 * Gives all the bytes at hand, which are fewer than `size` only at the end of the input.
 * They are valid until the next call, or for as long as `source->chunk` is shared.
 */
MUST_CHECK struct error *source_peek(struct source *source, size_t size, struct span *bytes);
/* False if a peek would have to wait for the writer. */
bool source_is_ready(const struct source *source);
/* `size` is at most what the last peek gave. */
void source_consume(struct source *source, size_t size);
/* Steps over bytes; `source->offset` falls short if the input ends first. */
MUST_CHECK struct error *source_skip(struct source *source, uint64_t size);

/* True if the file is now shorter than when it was opened. */
bool source_has_shrunk(const struct source *source);

/* Spools a pipe to a temporary file. Call it before anything is consumed. */
MUST_CHECK struct error *source_make_seekable(struct source *source);
/* For a seekable source. */
MUST_CHECK struct error *source_seek(struct source *source, uint64_t offset);
/* Replaces `out` with up to `size` bytes at `offset` of a seekable source, and stays in place. */
MUST_CHECK struct error *source_read_at(struct source *source, uint64_t offset, size_t size,
					struct buffer *out);

#endif
