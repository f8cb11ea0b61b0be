/*
 * list: the events that a user could name on this machine.
 */
#ifndef RECORD_PERF_EVENTS_LIST_H
#define RECORD_PERF_EVENTS_LIST_H

#include "record/perf/events/spec.h"

/* Appends the text of --list-events: one event a line, of those for which `opens` says yes. */
void event_list(const char *sys, bool (*opens)(const struct event_spec *spec, void *context),
		void *context, struct buffer *out);

#endif
