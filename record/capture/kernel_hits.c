#include "record/capture/kernel_hits.h"

#define BRANCH_WORDS 3

void kernel_hits_add_tail(struct kernel_hits *hits, struct round *round,
			  const struct sample_tail *tail)
{
	uint64_t context = 0;
	for (size_t i = 0; i < tail->callchain.size / sizeof(uint64_t); i++) {
		const uint64_t entry = span_u64(tail->callchain, i);
		if (callchain_is_marker(entry))
			context = entry;
		else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
			kernel_hits_add(hits, round, entry);
	}
	/* Every CPU that records branches has its kernel in the upper half. */
	for (size_t i = 0; i < tail->branches.size / sizeof(uint64_t); i++) {
		if (i % BRANCH_WORDS < 2 && span_u64(tail->branches, i) > INT64_MAX)
			kernel_hits_add(hits, round, span_u64(tail->branches, i));
	}
}
