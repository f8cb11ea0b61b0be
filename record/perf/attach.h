/*
 * attach: puts counters on running processes and threads, without missing one that is being born.
 * Every thread gets the sideband, even if only one is sampled, as any of them may map code.
 */
#ifndef RECORD_PERF_ATTACH_H
#define RECORD_PERF_ATTACH_H

#include "record/perf/ring_loop.h"
#include "record/target/running.h"

/* Opens the counters, and makes the processes unread. */
MUST_CHECK struct error *attach_open(const struct running *running, struct ring_loop *loop);

#endif
