/*
 * batch: what the draining thread hands to the writer in one go: the raw blocks of one round.
 * All zeros is an empty batch. Batches are used again, so that their pages fault in only once.
 */
#ifndef RECORD_BATCH_H
#define RECORD_BATCH_H

#include "libutil/stream/block.h"
#include "libutil/stream/facts.h"

/* A binary to copy into the stream. The batch owns the descriptor. */
struct file_copy {
	struct identity_fact identity;
	int fd;
	uint64_t offset;
};

struct batch {
	struct buffer identities;
	VECTOR(struct file_copy) files;
	VECTOR(struct key) forgotten; /* Files that nothing maps any more. */
	struct buffer sideband;
	struct buffer samples;
	uint16_t sample_flags;
	struct block packed_samples; /* The writer fills it. */
	uint64_t sample_count;
	VECTOR(uint64_t) kernel_hits;
	VECTOR(struct event_totals) totals; /* Of each event, since the start. */
	struct round_fact round;
	bool wants_snapshot;
	struct batch *next;
};

void batch_clear(struct batch *batch);
void batch_destroy(struct batch *batch);
/* The memory that it takes while it waits. */
size_t batch_weight(const struct batch *batch);

/* True if the open file still has the size and time of its identity. */
bool file_is_unchanged(int fd, const struct identity_fact *identity);
/* Replaces `body` with the next BLOCK_FILE; false at the end, or if the file has changed. */
bool file_copy_next(struct file_copy *copy, struct buffer *body);

#endif
