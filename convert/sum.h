/*
 * sum: adds inputs up, one at a time, in a pipeline that reads nothing itself. Outputs then take it
 * for one recording, as long as all of the inputs together. Events are added only if they have the
 * same name and unit.
 */
#ifndef CONVERT_SUM_H
#define CONVERT_SUM_H

#include "convert/pipeline.h"

/* All zeros but for the pipeline, which is not owned. */
struct sum {
	struct pipeline *pipeline;
	size_t count;
	uint64_t wall_time, cpu_time;
};

/* Before `input` is read. */
void sum_prepare(const struct sum *sum, struct pipeline *input);
/* After that. Both pipelines have sinks of the same kinds, in the same order. */
MUST_CHECK struct error *sum_add(struct sum *sum, struct pipeline *input);
/* Builds the report. */
MUST_CHECK struct error *sum_finish(struct sum *sum);

#endif
