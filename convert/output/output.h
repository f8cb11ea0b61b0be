/*
 * output: the writers that run once all is counted. Each is one file and one function.
 */
#ifndef CONVERT_OUTPUT_OUTPUT_H
#define CONVERT_OUTPUT_OUTPUT_H

#include "convert/output/sink.h"
#include "convert/profile/diff.h"
#include "libutil/text.h"

struct output_options {
	uint64_t top; /* Rows of each table in the text summary; 0 for all. */
	bool weigh_samples;
	bool no_inline;
	const char *title;
};

/* A recording as it was counted. */
struct counted {
	struct profile *profile;
	struct names *names;
	const struct report *report;
};

struct results {
	struct counted now;
	struct counted base;		/* With --diff. */
	const struct diff *diff;	/* Else NULL. */
	const struct event *main_event; /* NULL if no event has samples. */
	bool draws_main_event;		/* An output is written that shows no other. */
	struct output_options options;
};

void write_summary(const struct results *results, struct sink *sink);
void write_json(const struct results *results, struct sink *sink);
void write_folded(const struct results *results, struct sink *sink);
void write_flamegraph(const struct results *results, struct sink *sink);
void write_pprof(const struct results *results, struct sink *sink);

/* What --weight chose. Without periods, samples are all there is. */
static inline uint64_t output_weight(const struct output_options *options, struct weight weight)
{
	return options->weigh_samples || !weight.period ? weight.samples : weight.period;
}

/* What one of an event's samples is called. It accepts NULL. */
static inline const char *output_noun(const struct event *event)
{
	return event && event_is_waits(event) ? "wait" : "sample";
}

/* A period as a time, or as a bare count. */
static inline struct short_text output_cost(const struct event *event, uint64_t period)
{
	return event_counts_time(event) ? text_duration(period) : text_count(period);
}

#endif
