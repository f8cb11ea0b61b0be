/*
 * terms: the "name=value,name" list between an event's slashes.
 */
#ifndef RECORD_PERF_EVENTS_TERMS_H
#define RECORD_PERF_EVENTS_TERMS_H

#include "libutil/error.h"

struct term {
	const char *name;
	const char *value; /* NULL for a bare name. */
};

/* All zeros is an empty list. */
struct terms {
	VECTOR(struct term) list;
};

/* Appends the terms of `text`, which is cut up in place and must outlive them. */
void terms_split(struct terms *terms, char *text);
void terms_deinit(struct terms *terms);

/* A bare name has the value 1. */
MUST_CHECK struct error *term_number(const struct term *term, uint64_t max, uint64_t *out);

#endif
