/*
 * names: the event names that a source knows, for --list-events and for mending a misspelt one.
 */
#ifndef RECORD_PERF_EVENTS_NAMES_H
#define RECORD_PERF_EVENTS_NAMES_H

#include "libutil/error.h"

struct event_name {
	char *text;
	const char *kind;    /* Static. */
	const char *synonym; /* Static, or NULL. */
};

/* All zeros is an empty list. */
struct event_names {
	VECTOR(struct event_name) list;
};

/* Takes over `text`. */
void event_names_add(struct event_names *names, char *text, const char *kind, const char *synonym);
void event_names_deinit(struct event_names *names);

/* The name that `typed` most likely meant, or NULL if none is near. */
const char *event_names_nearest(const struct event_names *names, const char *typed);

#endif
