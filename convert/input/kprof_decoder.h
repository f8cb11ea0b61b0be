/*
 * kprof_decoder: checks and decompresses a few frames ahead of the reader, on other threads.
 * Frames come out in the order they went in, so the result never depends on the threads.
 */
#ifndef CONVERT_INPUT_KPROF_DECODER_H
#define CONVERT_INPUT_KPROF_DECODER_H

#include "libutil/frame.h"
#include "libutil/stage.h"

struct frame_job {
	struct frame_header header;
	uint64_t offset;	 /* In the input, for messages. */
	struct span stored;	 /* Lies in `stored_in`. */
	struct chunk *stored_in; /* The job holds a reference to both chunks. */
	struct chunk *contents;
	bool is_sound;
};

struct frame_decoder;

NEVER_NULL struct frame_decoder *frame_decoder_create(const struct stream_header *stream);
void frame_decoder_destroy(struct frame_decoder *decoder);

bool frame_decoder_is_full(const struct frame_decoder *decoder);
/* Takes over the reference to `job->stored_in`. */
void frame_decoder_add(struct frame_decoder *decoder, const struct frame_job *job);
/* Gives the oldest job, whose `contents` the caller releases; false if there is none. */
bool frame_decoder_take(struct frame_decoder *decoder, struct frame_job *job);

#endif
