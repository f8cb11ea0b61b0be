/*
 * libpfm: the names that CPU makers give their events, from libpfm4.
 * The library is loaded on first use, since relocating its tables takes milliseconds.
 */
#ifndef RECORD_PERF_EVENTS_LIBPFM_H
#define RECORD_PERF_EVENTS_LIBPFM_H

#include "libutil/perf/abi.h"
#include "record/perf/events/names.h"

/* Fills `attr` and sets `*found`. An error means a known event with a wrong unit mask or flag. */
MUST_CHECK struct error *libpfm_find(const char *name, struct perf_event_attr *attr, bool *found);

/* Adds the events of this CPU's core PMUs. */
void libpfm_names(struct event_names *names);

/* Why libpfm4's names are unknown, or NULL if they are known. */
const char *libpfm_absence(void);

#endif
