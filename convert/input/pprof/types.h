/*
 * types: makes events of a pprof profile's sample types. A profile holds sums and mostly no numbers
 * of samples, so those are worked out from the period, or failing that estimated.
 */
#ifndef CONVERT_INPUT_PPROF_TYPES_H
#define CONVERT_INPUT_PPROF_TYPES_H

#include "convert/core/recording.h"

struct value_type {
	const char *name;
	const char *unit;
};

/* One of the values that each sample has. */
struct column {
	struct value_type type;
	struct event *event; /* NULL if it counts the samples of the next column. */
	uint64_t scale;	     /* From its unit to the event's. */
	uint64_t period;     /* Of one sample, as the profile states it; or 0. */
	uint64_t divisor;    /* The greatest that all of its values share. */
};

/* All zeros is none. */
struct sample_types {
	VECTOR(struct column) columns;
	struct value_type period_type;
	uint64_t period;
};

/* Once all the types are known. */
MUST_CHECK struct error *sample_types_add_events(struct sample_types *types,
						 struct recording *recording);
/* Adds the samples of the aggregate's last stack. There is a value for each column. */
void sample_types_add_values(struct sample_types *types, const uint64_t *values,
			     struct aggregate *aggregate);
/* Once all the values are known: gives each sample that lacks one its count. */
void sample_types_count(const struct sample_types *types, struct recording *recording);

#endif
