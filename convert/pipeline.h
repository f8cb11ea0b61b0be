/*
 * pipeline: one pass over one input. Records go from the reader through the order stage to the
 * model; each sample is resolved, filtered, unwound, counted, and written to the streamed outputs.
 */
#ifndef CONVERT_PIPELINE_H
#define CONVERT_PIPELINE_H

#include "convert/model/supplied.h"
#include "convert/options.h"
#include "convert/output/perf_data.h"
#include "convert/unwind/unwinder.h"

struct pipeline {
	struct stage stage;
	const struct options *options;
	struct recording recording;
	struct model model;
	struct supplied supplied;
	struct unwinder unwinder;
	struct filter filter;
	struct waits waits;
	struct profile profile;
	struct names names;
	struct report report;
	struct perf_data perf_data;
	struct sink *perf_sink; /* These two are NULL if they are not wanted. */
	struct sink *dump_sink;

	bool is_started;
	const struct event *wait_event; /* Or NULL. */
	uint64_t start_time;
	uint64_t newest_time;
	struct stack stack;
	struct table counters; /* Those that samples read, by their id. */
	struct buffer sample_copy;
};

/* Call pipeline_destroy() whatever the result. */
MUST_CHECK struct error *pipeline_create(const struct options *options, struct catalog *catalog,
					 struct pipeline **out);
void pipeline_destroy(struct pipeline *pipeline); /* Accepts NULL. */

/* Reads all of the input, and builds the report. Either sink may be NULL. */
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline, const struct input_format *format,
				      struct source *source, struct sink *perf_sink,
				      struct sink *dump_sink);

#endif
