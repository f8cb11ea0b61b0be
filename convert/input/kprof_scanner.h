/*
 * kprof_scanner: finds the frames of a stream whose checksums hold, and steps over all else.
 * A job that it gives is ready for frame_decoder_add().
 */
#ifndef CONVERT_INPUT_KPROF_SCANNER_H
#define CONVERT_INPUT_KPROF_SCANNER_H

#include "convert/input/kprof_decoder.h"
#include "convert/input/source.h"
#include "libutil/recording.h"

struct frame_scanner {
	struct source *source;
	const struct stream_header *stream;
	struct recording *recording;
	uint64_t reported_until; /* The end of the last frame that was said to be damaged. */
};

/* Consumes the next frame, and notes in the recording what it skipped on the way. */
MUST_CHECK struct error *frame_scanner_next(struct frame_scanner *scanner, struct frame_job *job,
					    bool *found);

/* In a seekable source, finds the next known frame of a type. It consumes and notes nothing. */
MUST_CHECK struct error *frame_scanner_look_ahead(const struct frame_scanner *scanner,
						  enum frame_type type, uint64_t from,
						  struct frame_job *job, bool *found);

#endif
