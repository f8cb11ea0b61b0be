/*
 * syntax: turns events in perf's spelling into specs.
 */
#ifndef RECORD_PERF_EVENTS_SYNTAX_H
#define RECORD_PERF_EVENTS_SYNTAX_H

#include "libutil/error.h"
#include "record/perf/events/spec.h"

/* Appends the events of one -e. `sys` is "/sys", or a fake one. */
MUST_CHECK struct error *event_specs_parse(struct event_specs *specs, const char *sys,
					   const char *text);
void event_specs_deinit(struct event_specs *specs);

#endif
