/*
 * generic: the events that the kernel's interface itself names, on any CPU: hardware, cache and
 * software events, raw codes and breakpoints. Letter case never matters.
 */
#ifndef RECORD_PERF_EVENTS_GENERIC_H
#define RECORD_PERF_EVENTS_GENERIC_H

#include "libutil/perf/abi.h"
#include "record/perf/events/names.h"

/* Sets the type and config of a name or of rNNN; false if it is neither. */
bool generic_find(const char *name, struct perf_event_attr *attr);
bool generic_needs_pmu(const struct perf_event_attr *attr);
bool generic_only_in_kernel(const struct perf_event_attr *attr);
void generic_names(struct event_names *names);

/* `place` is "ADDR[/LEN]" and is cut up; `access` is letters of "rwx", or empty. */
MUST_CHECK struct error *generic_breakpoint(char *place, const char *access,
					    struct perf_event_attr *attr);

#endif
