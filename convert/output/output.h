/*
 * output: all that a conversion can write. Each output is a file that defines a struct output, and
 * a row in OUTPUTS below; its option, its file and what must be counted for it follow from those.
 */
#ifndef CONVERT_OUTPUT_OUTPUT_H
#define CONVERT_OUTPUT_OUTPUT_H

#include "convert/output/labels.h"
#include "convert/output/outbuf.h"
#include "convert/profile/timeline.h"
#include "convert/report/diff.h"
#include "libutil/text.h"

#define STATUS_USAGE 2

struct output_options {
	uint64_t top; /* Rows of each table in the text summary; 0 for all. */
	bool weigh_samples;
	bool no_inline;
	bool invert;
	const char *title;
	struct labels labels;
};

struct output_job;

struct results {
	struct counted now;
	struct counted base;		/* With --diff. */
	const struct diff *diff;	/* Else NULL. */
	const struct event *main_event; /* NULL if no event has samples. */
	bool draws_main_event;		/* An output is written that shows no other. */
	struct output_options options;
	const struct output_job *jobs; /* All that is being written. */
	size_t job_count;
};

struct json;
struct terminal;

enum output_kind {
	OUTPUT_FILE,	/* The option's value names the file. */
	OUTPUT_SUMMARY, /* The option is a flag, and this is printed in place of the text summary.
			 */
	OUTPUT_SECTION, /* A part of each event in the summary. The value names a function. */
};

/* A viewer filters and groups for itself, so it gets every frame, line and thread. */
#define NEEDS_OF_VIEWERS                                                                   \
	{                                                                                  \
		.stacks = true, .inlined = true, .lines = true, .comm = true, .pid = true, \
		.tid = true                                                                \
	}

struct output {
	const char *option; /* Without its dashes; NULL if it has none. */
	char letter;
	const char *help;
	enum output_kind kind;
	struct profile_needs needs;
	bool is_binary;		 /* No terminal gets it. */
	bool is_recording;	 /* It holds more than names and counts: it is private, and keeps
				    NAME.old. */
	bool needs_records;	 /* A sum and an aggregate have none. */
	bool shows_one_event;	 /* The main event. */
	bool comes_with_symbols; /* -l asks for it. */
	/* For an output that follows the samples as they come. The report is not built yet. */
	struct sample_sink *(*open_sink)(const struct counted *input, struct output_job *job);
	/* For one that is written once all is counted. An output may have both. */
	void (*write)(const struct results *results, struct output_job *job);

	/* For a section. It may keep a `state` in its job, and add to the report's notes. */
	struct error *(*prepare)(const struct results *results, struct output_job *job);
	void (*release)(void *state);
	void (*put_text)(const struct results *results, const struct output_job *job,
			 const struct event_report *event, const struct terminal *terminal);
	void (*put_json)(const struct results *results, const struct output_job *job,
			 const struct event_report *event, struct json *json);
};

/* An output that was asked for. */
struct output_job {
	const struct output *output;
	const char *value; /* Of its option. */
	struct outbuf outbuf;
	struct sample_sink *sink; /* What open_sink() gave, or NULL. */
	void *state;
};

/* In the order of --help. */
#define OUTPUTS(ROW)       \
	ROW(perf_data)     \
	ROW(folded)        \
	ROW(flamegraph)    \
	ROW(html)          \
	ROW(firefox)       \
	ROW(pprof)         \
	ROW(callers)       \
	ROW(annotate)      \
	ROW(longest_waits) \
	ROW(json)          \
	ROW(dump)          \
	ROW(summary)

#define DECLARE_OUTPUT(name) extern const struct output name##_output;
OUTPUTS(DECLARE_OUTPUT)

/* The open_sink() of an output that has a time axis. */
static inline struct sample_sink *output_open_timeline(const struct counted *input,
						       struct output_job *job)
{
	(void)job;
	return &timeline_create(input->profile, TIMELINE_ENTRY_LIMIT)->sink;
}

/* What --title gave, else what was recorded. */
static inline const char *output_title(const struct results *results, const char *otherwise)
{
	const char *target = results->now.profile->model->recording->host.target;
	return results->options.title ? results->options.title : target ? target : otherwise;
}

/* What --weight chose. Without periods, samples are all there is. */
static inline uint64_t output_weight(const struct output_options *options, struct weight weight)
{
	return options->weigh_samples || !weight.period ? weight.samples : weight.period;
}

/* How many rows a table of the text summary may have. */
static inline size_t output_top(const struct output_options *options)
{
	return options->top && options->top < SIZE_MAX ? (size_t)options->top : SIZE_MAX;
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
