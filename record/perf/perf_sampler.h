/*
 * perf_sampler: the sampler that has the kernel's perf events do the sampling.
 */
#ifndef RECORD_PERF_PERF_SAMPLER_H
#define RECORD_PERF_PERF_SAMPLER_H

#include "record/sampler/sampler.h"

/* True if the kernel has no perf events, or allows us none. */
bool perf_sampler_is_denied(const struct system *system);
MUST_CHECK sampler_create_fn perf_sampler_create;

/* Appends the text of --list-events. */
MUST_CHECK struct error *perf_sampler_list_events(const struct system *system, struct buffer *out);

#endif
