/*
 * diff: what grew and what shrank between two reports.
 */
#ifndef CONVERT_REPORT_DIFF_H
#define CONVERT_REPORT_DIFF_H

#include "convert/report/match.h"

struct change {
	const char *binary;	 /* The newer recording's path, if it has one. */
	const char *base_binary; /* In the row of a binary that has a new name. */
	char *function;		 /* Its stem; NULL for a binary. */
	const char *qualifier;
	const char *call; /* These three are as in a report's rows. */
	const char *file;
	uint32_t line;
	bool is_in_kernel;
	struct weight base, now;
	struct weight base_total,
		now_total; /* Of a function: inlined or not, and with all that it calls. */
};

struct changes {
	VECTOR(struct change) list; /* The largest first. */
};

struct event_diff {
	const struct event_report *base;
	const struct event_report *now;
	bool has_totals; /* Both have stacks. */
	struct changes binaries;
	struct changes
		functions; /* The samples in inlined code are those of the symbol that holds it. */
	struct changes inlined; /* Those samples again, by their innermost function. */
	struct changes lines;
	struct changes waits;
};

/* It points into the reports. The caller sets the first three. */
struct diff {
	const char *base_name;
	bool is_normalized;
	bool with_inlined;
	struct match match;
	VECTOR(struct event_diff) events;
};

/* May add to the notes of `now`. */
MUST_CHECK struct error *diff_build(struct diff *diff, const struct counted *base,
				    const struct counted *now);
void diff_deinit(struct diff *diff);

/* These give NULL if the base has no such event. */
const struct event_report *diff_counterpart(const struct report *base, const struct event *event);
const struct event_diff *diff_of_event(const struct diff *diff, const struct event *event);

/* For qsort(). */
int change_largest_total_first(const void *left, const void *right);

/* True if chance alone could well part the two counts: by three standard deviations or less. */
bool change_is_noise(const struct event *event, struct weight base, struct weight now);

#endif
