/*
 * kernel_hits: notes which addresses of the kernel need a name. All zeros has seen none.
 */
#ifndef RECORD_CAPTURE_KERNEL_HITS_H
#define RECORD_CAPTURE_KERNEL_HITS_H

#include "record/output/round.h"

#define KERNEL_HITS_CACHED 4096

struct kernel_hits {
	uint64_t cached[KERNEL_HITS_CACHED]; /* Some that the writer has been told of. */
};

static inline void kernel_hits_add(struct kernel_hits *hits, struct round *round, uint64_t address)
{
	uint64_t *cached = &hits->cached[(address ^ address >> 12) % KERNEL_HITS_CACHED];
	if (*cached == address)
		return;
	*cached = address;
	VECTOR_PUSH(&round->kernel_hits, address);
}

/* Those of a sample's callchain and branches. */
void kernel_hits_add_tail(struct kernel_hits *hits, struct round *round,
			  const struct sample_tail *tail);

#endif
