/*
 * diff: what grew and what shrank between two reports. Binaries are matched by the last part of
 * their path and functions by name, so that a rebuild or another build folder does not matter.
 */
#ifndef CONVERT_REPORT_DIFF_H
#define CONVERT_REPORT_DIFF_H

#include "convert/report/report.h"

struct change {
	const char *binary; /* The newer recording's path, if it has one. */
	char *function;	    /* Its stem; NULL for a whole binary. */
	const char *call;   /* As in a wait's row. */
	struct weight base;
	struct weight now;
};

struct changes {
	VECTOR(struct change) list; /* The largest first. */
};

struct event_diff {
	const struct event_report *base;
	const struct event_report *now;
	struct changes binaries;
	struct changes functions;
	struct changes waits;
};

/* It points into the reports. */
struct diff {
	const char *base_name;
	VECTOR(struct event_diff) events;
};

MUST_CHECK struct error *diff_build(struct diff *diff, const char *base_name,
				    const struct report *base, const struct report *now);
void diff_deinit(struct diff *diff);

/* NULL if the base has no such event. */
const struct event_diff *diff_of_event(const struct diff *diff, const struct event *event);

/* A name without what compilers add to their copies of a function, such as .isra.0. */
NEVER_NULL char *function_stem(const char *name);

/* True if chance alone could well part the two counts: by three standard deviations or less. */
bool change_is_noise(const struct event *event, struct weight base, struct weight now);

#endif
