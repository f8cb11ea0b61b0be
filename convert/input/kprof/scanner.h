/*
 * scanner: finds the blocks of a stream whose checksums hold, and steps over all else.
 * A job that it gives is ready for block_decoder_add().
 */
#ifndef CONVERT_INPUT_KPROF_SCANNER_H
#define CONVERT_INPUT_KPROF_SCANNER_H

#include "convert/core/recording.h"
#include "convert/input/kprof/decoder.h"
#include "convert/input/source.h"

struct block_scanner {
	struct source *source;
	const struct stream_header *stream;
	struct recording *recording;
	uint64_t reported_until; /* The end of the last block that was said to be damaged. */
};

/* Consumes the next block, and notes in the recording what it skipped on the way. */
MUST_CHECK struct error *block_scanner_next(struct block_scanner *scanner, struct block_job *job,
					    bool *found);

/* In a seekable source, finds the next known block of a type. It consumes and notes nothing. */
MUST_CHECK struct error *block_scanner_look_ahead(const struct block_scanner *scanner,
						  enum block_type type, uint64_t from,
						  struct block_job *job, bool *found);

#endif
