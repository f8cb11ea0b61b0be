/*
 * stack_delta: builds the body of a BLOCK_SAMPLES. A stack copy is trimmed, and the bytes that are
 * still as in the same thread's previous copy of this block are left out. All zeros is empty.
 */
#ifndef RECORD_OUTPUT_STACK_DELTA_H
#define RECORD_OUTPUT_STACK_DELTA_H

#include "libutil/perf/records.h"
#include "libutil/stream/block.h"

#define DELTA_THREADS 64

struct last_copy {
	uint32_t tid;
	uint32_t offset; /* In the expanded body. */
	uint64_t address;
	struct buffer bytes;
};

struct stack_delta {
	struct buffer steps;
	struct buffer literal; /* What follows the last step. */
	size_t expanded;       /* The size of the steps once they are filled in. */
	struct last_copy copies[DELTA_THREADS];
};

/* A sample's stack copy, and what is to be kept of it. */
struct stack_copy {
	uint32_t tid;
	uint64_t address; /* Of its first byte. */
	struct span bytes;
	size_t field_from; /* The place in the record of the whole field. */
	size_t field_to;
};

void stack_delta_deinit(struct stack_delta *delta);

static inline void stack_delta_put(struct stack_delta *delta, struct span record)
{
	buffer_put_span(&delta->literal, record);
}

/* `is_dropped` leaves no field at all, which tells it from a copy that is merely empty. */
void stack_delta_put_sample(struct stack_delta *delta, struct span record,
			    const struct stack_copy *copy, bool is_dropped);

/* Of the record that this makes, once it is expanded. */
size_t stack_delta_sample_size(struct span record, const struct stack_copy *copy, bool is_dropped);

/* For a record that is to stay as it is, and has the copy's bytes in it. */
void stack_delta_put_around(struct stack_delta *delta, struct span record,
			    const struct stack_copy *copy);

/* True if one more record might not fit the block. */
bool stack_delta_is_full(const struct stack_delta *delta);
/* Swaps the body with the empty `body`, starts afresh, and returns the block's flags. */
uint16_t stack_delta_take(struct stack_delta *delta, struct buffer *body);

#endif
