/*
 * timer_sampler: the sampler that needs no perf events. At random ticks it stops the threads that
 * are running, by ptrace, and records them as the kernel's cpu-clock would.
 */
#ifndef RECORD_TIMER_TIMER_SAMPLER_H
#define RECORD_TIMER_TIMER_SAMPLER_H

#include "record/sampler/sampler.h"

/* False if only perf events can do what is asked for. */
bool timer_sampler_serves(const struct sampling *sampling);
MUST_CHECK sampler_create_fn timer_sampler_create;

#endif
