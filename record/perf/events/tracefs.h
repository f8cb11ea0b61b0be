/*
 * tracefs: the kernel's tracepoints, and the formats that describe their samples.
 * It only reads; it never mounts.
 */
#ifndef RECORD_PERF_EVENTS_TRACEFS_H
#define RECORD_PERF_EVENTS_TRACEFS_H

#include "record/perf/events/names.h"
#include "record/perf/events/spec.h"

/* Adds "subsystem:event" for each match of the two shell patterns. Fails if tracefs is shut. */
MUST_CHECK struct error *tracefs_match(const char *sys, const char *subsystem, const char *event,
				       struct event_names *names);

/* `name` is one that tracefs_match() gave. */
MUST_CHECK struct error *tracefs_describe(const char *sys, const char *name, uint64_t *id,
					  bool *only_in_kernel);

/* Appends perf's TRACING_DATA for the tracepoints among `specs`; nothing if there are none. */
MUST_CHECK struct error *event_specs_tracing_data(const struct event_specs *specs, const char *sys,
						  struct buffer *out);

#endif
