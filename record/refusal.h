/*
 * refusal: finds out why the kernel would not open a counter, and what would help.
 */
#ifndef RECORD_REFUSAL_H
#define RECORD_REFUSAL_H

#include "record/events/spec.h"
#include "record/machine.h"

struct attempt {
	const struct event_spec *spec; /* NULL for a counter of our own that samples nothing. */
	const struct perf_event_attr *attr;
	struct counter_target target;
	int cpu;
	bool in_group;
	int errnum;
};

NEVER_NULL struct error *refusal_explain(const struct machine *machine,
					 const struct attempt *attempt);
/* For an event that fires only in the kernel, when we are confined to user space. */
NEVER_NULL struct error *refusal_of_kernel_event(const struct machine *machine, const char *name);
NEVER_NULL struct error *refusal_of_descriptors(size_t needed);

#endif
