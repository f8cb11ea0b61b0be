/*
 * run: one run of kprof-record, which joins a target, a sampler, the capture and a destination.
 */
#ifndef RECORD_RUN_H
#define RECORD_RUN_H

#include "record/options.h"

/* Records, reports any failure, and returns the exit status. */
int run_record(const struct options *options, const struct system *system);

#endif
