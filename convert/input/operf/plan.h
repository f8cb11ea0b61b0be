/*
 * plan: puts records that have no times in an order that can be resolved in one pass.
 * operf copies each CPU's ring in turn, so a sample may precede the FORK, COMM or MMAP that it
 * needs. A first pass shows the plan every record; a second gets them back, with those moved ahead
 * of the first sample that needs them. Samples keep their order, and so do each process's records.
 * As a late sample may need an earlier mapping, exits come last and an exec unmaps nothing.
 */
#ifndef CONVERT_INPUT_OPERF_PLAN_H
#define CONVERT_INPUT_OPERF_PLAN_H

#include "libutil/perf/event_table.h"

struct operf_plan;

NEVER_NULL struct operf_plan *operf_plan_create(const struct event_table *events);
void operf_plan_destroy(struct operf_plan *plan);

/* The first pass. */
MUST_CHECK struct error *operf_plan_learn(struct operf_plan *plan, struct span record);
/* The second: each of these appends what is due to `out`, the kernel's mappings first. */
void operf_plan_start(struct operf_plan *plan, struct buffer *out);
void operf_plan_put(struct operf_plan *plan, struct span record);
void operf_plan_finish(struct operf_plan *plan);

#endif
