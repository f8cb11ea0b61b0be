/*
 * packer: builds the body of a BLOCK_SAMPLES. A stack dump is trimmed, and the bytes that are
 * still as in the same thread's previous dump of this block are left out. All zeros is empty.
 */
#ifndef RECORD_PACKER_H
#define RECORD_PACKER_H

#include "libutil/perf/records.h"
#include "libutil/stream/block.h"

#define PACKER_THREADS 64

struct last_dump {
	uint32_t tid;
	uint32_t offset; /* In the expanded body. */
	uint64_t address;
	struct buffer bytes;
};

struct packer {
	struct buffer steps;
	struct buffer literal; /* What follows the last step. */
	size_t expanded;       /* The size of the steps once they are filled in. */
	struct last_dump dumps[PACKER_THREADS];
};

/* A sample's stack dump, and what is to be kept of it. */
struct dump {
	uint32_t tid;
	uint64_t address; /* Of its first byte. */
	struct span bytes;
	size_t field_from; /* The place in the record of the whole field. */
	size_t field_to;
};

void packer_deinit(struct packer *packer);

static inline void packer_put(struct packer *packer, struct span record)
{
	buffer_put_span(&packer->literal, record);
}

/* `is_shed` leaves no field at all, which tells it from a dump that is merely empty. */
void packer_put_sample(struct packer *packer, struct span record, const struct dump *dump,
		       bool is_shed);

/* For a record that is to stay as it is, and has the dump's bytes in it. */
void packer_put_around(struct packer *packer, struct span record, const struct dump *dump);

/* True if one more record might not fit the block. */
bool packer_is_full(const struct packer *packer);
/* Swaps the body with the empty `body`, starts afresh, and returns the block's flags. */
uint16_t packer_take(struct packer *packer, struct buffer *body);

#endif
