/*
 * round: the raw blocks that the sampling thread hands to the writer in one go.
 * All zeros is an empty round. Rounds are used again, so that their pages fault in only once.
 */
#ifndef RECORD_OUTPUT_ROUND_H
#define RECORD_OUTPUT_ROUND_H

#include "libutil/os/job_queue.h"
#include "libutil/stream/block.h"
#include "libutil/stream/facts.h"

/* A binary to copy into the stream. The round owns the descriptor. */
struct file_copy {
	struct identity_fact identity;
	int fd;
	uint64_t offset;
};

struct round {
	struct job job;
	struct buffer identities;
	VECTOR(struct file_copy) files;
	VECTOR(struct key) forgotten; /* Files that nothing maps any more. */
	struct buffer sideband;
	struct buffer samples;
	uint16_t sample_flags;
	bool has_short_samples;	     /* They have no repeats, and only fields of a fixed size. */
	struct block packed_samples; /* The writer fills it. */
	uint64_t sample_count;
	VECTOR(uint64_t) kernel_hits;
	VECTOR(struct event_totals) totals; /* Of each event, since the start. */
	struct round_fact times;
	bool wants_snapshot;
};

void round_clear(struct round *round);
void round_destroy(struct round *round);
/* The memory that it takes while it waits. */
size_t round_weight(const struct round *round);

/* True if the open file still has the size and time of its identity. */
bool file_is_unchanged(int fd, const struct identity_fact *identity);
/* Replaces `body` with the next BLOCK_FILE; false at the end, or if the file has changed. */
bool file_copy_next(struct file_copy *copy, struct buffer *body);

#endif
