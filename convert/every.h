/*
 * every: the intervals of --every. Each interval is counted as --time would count it, and written
 * as it ends; then all that only the past needed is let go. A wait gives each interval its part,
 * and counts as one in the last.
 */
#ifndef CONVERT_EVERY_H
#define CONVERT_EVERY_H

#include "convert/metronome.h"
#include "convert/name_pattern.h"

/* Its user embeds it, and fills in the first three members. */
struct every {
	uint64_t length;
	/* Opens the outputs, and adds their sinks to the pipeline, which has none of the last. */
	struct error *(*open)(struct every *self, struct interval_stamp stamp);
	/* The pipeline's report is built. */
	struct error *(*write)(struct every *self);

	struct metronome metronome;
	uint64_t number;
	uint64_t last_to; /* Where --time ends. */
	size_t lasting_sinks;
	VECTOR(struct event_totals) counted; /* By event, what earlier intervals have shown. */
};

/* The pipeline's sinks so far last through all intervals. */
void every_attach(struct every *every, struct pipeline *pipeline);
void every_deinit(struct every *every);

/* Writes the last one, once the input has been read. */
MUST_CHECK struct error *every_finish(struct every *every);

#endif
