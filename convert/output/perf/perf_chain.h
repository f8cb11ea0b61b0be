/*
 * perf_chain: writes a stack as a perf callchain. The only names that a perf.data itself can hold
 * are those of code that the kernel made, so a Python function passes for such, at an address that
 * no machine has. It follows its evaluator, as under python -X perf.
 */
#ifndef CONVERT_OUTPUT_PERF_PERF_CHAIN_H
#define CONVERT_OUTPUT_PERF_PERF_CHAIN_H

#include "convert/model/resolved.h"

struct perf_chains {
	const struct model *model;
	uint32_t named_count;
};

/* Appends a PERF_RECORD_KSYMBOL for each interpreted function that has had none. */
void perf_chain_put_names(struct perf_chains *chains, struct buffer *out,
			  const struct sample_layout *layout, const struct sample_id *where);
/* Takes no more than `room` bytes. A truncated one ends with a context marker. */
void perf_chain_put(const struct perf_chains *chains, struct buffer *out, const struct stack *stack,
		    size_t room);

#endif
