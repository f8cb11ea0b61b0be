/*
 * attrs: turns the settings into the attr of each kind of counter. It opens nothing.
 * All attrs of a setup have the same trailer, clock and read format.
 */
#ifndef RECORD_PERF_KERNEL_ATTRS_H
#define RECORD_PERF_KERNEL_ATTRS_H

#include "libutil/perf/event_table.h"
#include "record/perf/events/spec.h"
#include "record/sampler/sampling.h"

/* What kernels after 4.4 added, newest first. */
enum feature {
	HAS_LOST_COUNT = 1,
	HAS_INHERIT_THREAD = 2,
	HAS_MAX_STACK = 4,
	HAS_ALL = 7,
};

/* What all attrs follow from. */
struct attr_basis {
	const struct system *system;
	const struct sampling *sampling;
	unsigned features;
	size_t event_count;
};

/* A disabled event that counts nothing and needs no privilege. */
struct perf_event_attr attrs_dummy(void);

struct perf_event_attr attrs_sideband(const struct attr_basis *basis);
/* Tells of the code that the kernel generates, such as BPF programs. */
struct perf_event_attr attrs_kernel_symbols(const struct attr_basis *basis);
struct perf_event_attr attrs_switches(const struct attr_basis *basis);
struct perf_event_attr attrs_wait_stacks(const struct attr_basis *basis);
struct perf_event_attr attrs_sampling(const struct attr_basis *basis, const struct event_spec *spec,
				      const struct event_variant *variant);

void attrs_confine_to_user(struct perf_event_attr *attr);
/* The kernel's limit on a callchain, as far as an attr can hold it. */
uint16_t attrs_max_stack(const struct system *system);

#endif
