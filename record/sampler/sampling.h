/*
 * sampling: what the user has asked to be sampled, whichever sampler does it.
 * A zero is "not given".
 */
#ifndef RECORD_SAMPLER_SAMPLING_H
#define RECORD_SAMPLER_SAMPLING_H

#include "record/target/target.h"

#define FREQUENCY_HIGHEST UINT64_MAX

enum call_graph { CALL_GRAPH_DEFAULT, CALL_GRAPH_NONE, CALL_GRAPH_FP, CALL_GRAPH_DWARF };

struct sampling {
	struct target_settings target;
	VECTOR(const char *) events;
	uint64_t frequency;
	uint64_t period;
	enum call_graph call_graph; /* Never the default once the options are read. */
	bool adds_frame_pointers; /* To stack copies: only they cross from one stack to another. */
	uint32_t copy_size;	  /* Of a stack copy. */
	bool data_addresses;
	bool branch_any;
	bool branch_trace;
	bool off_cpu;
	uint64_t ring_size;
	uint64_t delay;
};

#endif
