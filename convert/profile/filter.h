/*
 * filter: which samples the user asked for. It remembers what it turned away, to say what there
 * is when nothing passes, and which of its items ever matched.
 */
#ifndef CONVERT_PROFILE_FILTER_H
#define CONVERT_PROFILE_FILTER_H

#include <regex.h>

#include "convert/model/resolved.h"
#include "convert/profile/window.h"
#include "libutil/parse.h"

struct listed_name {
	char *text;
	size_t list; /* The index of the option's entire value, which is a name too. */
};

struct name_list {
	VECTOR(struct listed_name) names;
};

/* Of --focus or --ignore. */
struct pattern {
	const char *text;
	regex_t *regex;
	bool ignores;
};

/* An empty list lets all pass. All zeros is no filter. */
struct filter_options {
	struct name_list events;
	struct name_list comms;
	struct number_list pids;
	struct number_list tids;
	struct number_list cpus;
	struct window window;
	VECTOR(struct pattern) patterns;
	bool no_inline; /* Patterns do not see inlined functions. */
};

/* Adds each item of a comma-separated list, and the whole, as a name may hold commas. */
void name_list_add(struct name_list *list, const char *text);
/* `text` must outlast the options. */
MUST_CHECK struct error *filter_options_add_pattern(struct filter_options *options,
						    const char *text, bool ignores);
void filter_options_deinit(struct filter_options *options);

struct filter {
	const struct filter_options *options;
	bool is_active;
	uint64_t from, to; /* The window, from the recording's start. */
	/* From focus_decide(): one for each sample that passes the other filters, in turn. */
	bool has_verdicts;
	VECTOR(bool) verdicts;
	size_t next_verdict;
	/* Or, where there can be no first pass, this gives each verdict as its sample comes. */
	bool (*judge)(void *context, const struct resolved *sample);
	void *judge_context;
	/* For each item of a list, whether any sample had it. */
	struct {
		bool *comms, *pids, *tids, *cpus, *patterns;
	} met;
	uint64_t passed;
	uint64_t refused;
	uint64_t latest;	 /* The rest describes the refused samples. */
	struct table seen_comms; /* struct comm_text */
	struct table seen_pids, seen_tids, seen_cpus;
};

void filter_init(struct filter *filter, const struct filter_options *options);
void filter_deinit(struct filter *filter);
/* Places the window, given the recording's start on its own clock and by the wall clock. */
MUST_CHECK struct error *filter_start(struct filter *filter, uint64_t start_time,
				      uint64_t wall_time);

/* For a sum: takes in what the filter of one of its inputs has met. */
void filter_add(struct filter *filter, const struct filter *more);

/* True if `wanted` is the event's name, with or without its modifiers and terms. */
bool event_name_matches(const char *name, const char *wanted);

bool filter_passes_event(const struct filter *filter, const struct event *event);
bool filter_passes_task(const struct filter *filter, const struct thread *thread, uint32_t cpu);
/* How much of an interval, counted from the recording's start, lies in the window. */
uint64_t filter_overlap(const struct filter *filter, uint64_t from, uint64_t to);
/* Decides on a sample, and counts it. */
bool filter_passes(struct filter *filter, const struct resolved *sample);

/* Lists the items that matched nothing, such as "--event cycles, --pid 7". */
void filter_describe_unmatched(const struct filter *filter, const struct event_table *events,
			       struct buffer *out);
/* Says what the recording has, for each filter in use. */
void filter_describe_choices(const struct filter *filter, const struct event_table *events,
			     struct buffer *out);

#endif
