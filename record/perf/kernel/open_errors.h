/*
 * open_errors: finds out why the kernel would not open a counter, and what would help.
 */
#ifndef RECORD_PERF_KERNEL_OPEN_ERRORS_H
#define RECORD_PERF_KERNEL_OPEN_ERRORS_H

#include "record/perf/events/spec.h"
#include "record/perf/kernel/perf_kernel.h"

struct attempt {
	const struct event_spec *spec; /* NULL for a counter of our own that samples nothing. */
	const struct perf_event_attr *attr;
	struct counter_target target;
	int cpu;
	bool in_group;
	int errnum;
};

NEVER_NULL struct error *open_error_explain(const struct perf_kernel *kernel,
					    const struct attempt *attempt);
/* For an event that fires only in the kernel, when we are confined to user space. */
NEVER_NULL struct error *open_error_of_kernel_event(const struct system *system, const char *name);
NEVER_NULL struct error *open_error_of_descriptors(size_t needed);

#endif
