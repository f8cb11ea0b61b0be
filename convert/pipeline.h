/*
 * pipeline: one pass over one input. Records go from the reader through the order stage to the
 * model; each sample is resolved, filtered, unwound, and given to the sinks, of which the
 * profile is the first.
 */
#ifndef CONVERT_PIPELINE_H
#define CONVERT_PIPELINE_H

#include "convert/input/input.h"
#include "convert/model/supplied.h"
#include "convert/profile/focus.h"
#include "convert/python/python.h"
#include "convert/report/report.h"
#include "convert/unwind/unwinder.h"

struct pipeline_settings {
	struct profile_needs needs;
	struct report_options report;
	struct filter_options filter;
	VECTOR(const char *) elf_files;
	bool is_streaming; /* Results are shown while the input is read, so there is no first pass.
			    */
};

struct pipeline {
	struct stage stage;
	struct stage *first_stage; /* What the order stage feeds: `stage`, or one ahead of it. */
	const struct pipeline_settings *settings;
	struct recording recording;
	struct model model;
	struct supplied supplied;
	struct unwinder unwinder;
	struct python python;
	struct filter filter;
	struct waits waits;
	struct profile profile;
	struct names names;
	struct report report;
	VECTOR(struct sample_sink *) sinks; /* Add to them before the run. They are not owned. */

	struct pipeline *first_pass; /* NULL unless a filter needed one. */
	struct focus_judge *judge;   /* In its place, if it is streaming. */
	uint64_t lead_time;	     /* In a sum, how long the inputs before this one were. */
	bool is_placed;
	bool is_started;
	VECTOR(struct sample_sink *) takers; /* The sinks that take samples, then NULL. */
	const struct event *wait_event;	     /* Or NULL. */
	uint64_t start_time;
	uint64_t interval_start; /* From that, with --every. */
	uint64_t newest_time;
	struct stack stack;
	struct table counters; /* Those that samples read, by their id. */
	struct buffer sample_copy;
};

/* Call pipeline_destroy() whatever the result. */
MUST_CHECK struct error *pipeline_create(const struct pipeline_settings *settings,
					 struct catalog *catalog, struct pipeline **out);
void pipeline_destroy(struct pipeline *pipeline); /* Accepts NULL. */

static inline void pipeline_destroyp(struct pipeline **pipeline)
{
	pipeline_destroy(*pipeline);
}

static inline struct counted pipeline_counted(struct pipeline *pipeline)
{
	return (struct counted){ &pipeline->profile, &pipeline->names, &pipeline->report };
}

/* Reads all of the input. */
MUST_CHECK struct error *pipeline_read(struct pipeline *pipeline, const struct input_format *format,
				       struct source *source);
/* Builds the report with its notes; the second leaves those to the caller. */
void pipeline_report(struct pipeline *pipeline);
void pipeline_build_report(struct pipeline *pipeline);

/* The part of pipeline_create() that says where records and waits go. */
void pipeline_init_stage(struct pipeline *pipeline);
/* For a stage ahead of it: sets `start_time` and the filter's window, as the first batch would. */
MUST_CHECK struct error *pipeline_place_start(struct pipeline *pipeline);
/* Starts the sinks from the `first` on. */
void pipeline_start_sinks(struct pipeline *pipeline, size_t first);
MUST_CHECK struct error *pipeline_finish_sinks(struct pipeline *pipeline);

/* Scales the periods of each event, in the profile and the report, to the total in `now`. */
void pipeline_normalize(struct pipeline *base, const struct report *now);

#endif
