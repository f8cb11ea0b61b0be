/*
 * filter: which samples the user asked for. It remembers what it turned away, to say what there
 * is when nothing passes.
 */
#ifndef CONVERT_PROFILE_FILTER_H
#define CONVERT_PROFILE_FILTER_H

#include "convert/model/resolved.h"
#include "libutil/parse.h"

struct name_list {
	VECTOR(char *) names;
};

/* An empty list lets all pass. All zeros is no filter. */
struct filter_options {
	struct name_list events;
	struct name_list comms;
	struct number_list pids;
	struct number_list tids;
	struct number_list cpus;
	uint64_t from; /* From the recording's start. */
	uint64_t to;   /* 0 for no end. */
};

/* Adds each item of a comma-separated list, and the whole, as a name may hold commas. */
void name_list_add(struct name_list *list, const char *text);
void filter_options_deinit(struct filter_options *options);

struct filter {
	const struct filter_options *options;
	bool is_active;
	uint64_t passed;
	uint64_t refused;
	uint64_t latest;	 /* The rest describes the refused samples. */
	struct table seen_comms; /* struct comm_text */
	struct table seen_pids, seen_tids, seen_cpus;
};

void filter_init(struct filter *filter, const struct filter_options *options);
void filter_deinit(struct filter *filter);

/* True if `wanted` is the event's name, with or without its modifiers and terms. */
bool event_name_matches(const char *name, const char *wanted);

bool filter_passes_event(const struct filter *filter, const struct event *event);
bool filter_passes_task(const struct filter *filter, const struct thread *thread, uint32_t cpu);
/* How much of an interval, counted from the recording's start, lies in the window. */
uint64_t filter_overlap(const struct filter *filter, uint64_t from, uint64_t to);
/* Decides on a sample, and counts it. */
bool filter_passes(struct filter *filter, const struct resolved *sample);

/* Says what the recording has, for each filter in use. */
void filter_describe_choices(const struct filter *filter, const struct event_table *events,
			     struct buffer *out);

#endif
