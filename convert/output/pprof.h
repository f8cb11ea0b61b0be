/*
 * pprof: besides the file that --pprof writes, parts of a profile for a server.
 */
#ifndef CONVERT_OUTPUT_PPROF_H
#define CONVERT_OUTPUT_PPROF_H

#include "convert/output/output.h"

/* Some buckets of one event. Their samples get no labels, as a server makes a series of each. */
struct pprof_part {
	const struct event *event;
	const char *type; /* What the event is called. */
	const uint32_t *buckets;
	size_t count;
	uint64_t time; /* Its start, in nanoseconds since the epoch. */
};

/* Appends it, gzipped. Values are periods, whatever --weight says. */
void pprof_encode_part(const struct results *results, const struct pprof_part *part,
		       struct buffer *out);

#endif
