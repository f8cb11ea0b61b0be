/*
 * attrs: turns the options into the attr of each kind of counter. It opens nothing.
 * All attrs of a plan have the same trailer, clock and read format.
 */
#ifndef RECORD_ATTRS_H
#define RECORD_ATTRS_H

#include "record/plan.h"

/* A disabled event that counts nothing and needs no privilege. */
struct perf_event_attr attrs_dummy(void);

struct perf_event_attr attrs_sideband(const struct plan *plan);
struct perf_event_attr attrs_switches(const struct plan *plan);
struct perf_event_attr attrs_wait_stacks(const struct plan *plan);
struct perf_event_attr attrs_sampling(const struct plan *plan, const struct event_spec *spec,
				      const struct event_variant *variant);

void attrs_confine_to_user(struct perf_event_attr *attr);
/* The kernel's limit on a callchain, as far as an attr can hold it. */
uint16_t attrs_max_stack(const struct machine *machine);

#endif
