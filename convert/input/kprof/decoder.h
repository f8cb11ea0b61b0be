/*
 * decoder: checks and decompresses a few blocks ahead of the reader, on other threads.
 * Blocks come out in the order they went in, so the result never depends on the threads.
 */
#ifndef CONVERT_INPUT_KPROF_DECODER_H
#define CONVERT_INPUT_KPROF_DECODER_H

#include "convert/core/stage.h"
#include "libutil/stream/block.h"

struct block_job {
	struct block_header header;
	uint64_t offset;	 /* In the input, for messages. */
	struct span stored;	 /* Lies in `stored_in`. */
	struct chunk *stored_in; /* The job holds a reference to both chunks. */
	struct chunk *contents;
	bool is_sound;
};

struct block_decoder;

NEVER_NULL struct block_decoder *block_decoder_create(const struct stream_header *stream);
void block_decoder_destroy(struct block_decoder *decoder);
bool block_decoder_is_empty(const struct block_decoder *decoder);

bool block_decoder_is_full(const struct block_decoder *decoder);
/* Takes over the reference to `job->stored_in`. */
void block_decoder_add(struct block_decoder *decoder, const struct block_job *job);
/* Gives the oldest job, whose `contents` the caller releases; false if there is none. */
bool block_decoder_take(struct block_decoder *decoder, struct block_job *job);

#endif
