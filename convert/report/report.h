/*
 * report: the profile as ranked rows, heaviest first by period, for the summary in any form.
 */
#ifndef CONVERT_REPORT_REPORT_H
#define CONVERT_REPORT_REPORT_H

#include "convert/model/names.h"
#include "convert/profile/profile.h"
#include "convert/profile/waits.h"

/* A binary, a function, a source line, or a place that waits. */
struct row {
	struct binary *binary;
	const char *function;		     /* NULL in a binary's row. */
	const struct definition *definition; /* The function's, if the row is of one alone. */
	const char *file; /* NULL unless it is a line's row and the line is known. */
	uint32_t line;
	const char *call; /* In a wait's row: what the function called, and blocked in. */
	struct weight self;
	struct weight total; /* With all that it calls, and recursion counted once. */
};

struct rows {
	VECTOR(struct row) list;
};

struct ranking {
	struct weight weight;
	struct rows binaries;
	struct rows functions;
	struct rows unnamed; /* With `merges_unnamed`, what the [unknown] functions are made of. */
	struct rows waits;   /* Every wait ends in the scheduler, so these rank the calls. */
};

/* One value of --by. */
struct group {
	struct context context;
	uint32_t slot;
	const char *cmdline; /* NULL if it is not known: the comm then stands in. */
	struct ranking ranking;
};

struct event_report {
	const struct event *event;
	struct event_tally tally;
	uint64_t lost;
	struct ranking all;
	struct rows lines;
	struct rows python; /* The nearest Python function of each sample. */
	VECTOR(struct group) groups;
};

struct report_options {
	bool symbols;
	bool lines;
	bool sorts_by_total;
	bool merges_unnamed; /* A binary's code with no name is one [unknown] row. */
};

struct report {
	struct profile *profile;
	struct report_options options;
	VECTOR(struct event_report) events;
	/* By an event's index: its own, or that of its first kind of core with samples. */
	uint32_t *drawn_as;
	uint64_t samples;
	uint64_t wall_time; /* These three are 0 if not known. */
	uint64_t cpu_time;
	uint64_t busy_time; /* How long the target ran by the kernel's account, sampled or not. */
	const struct event_report *clock; /* The event that tells most of CPU time, or NULL. */
	const struct event *cpu_clock;	  /* Set if `cpu_time` is only the sum of its samples. */
	const struct waits *waits;	  /* NULL without --off-cpu. */
	bool is_interval;		  /* One of those of --every. */
	bool nothing_passed;		  /* There are samples, and the filters refused them all. */
	VECTOR(char *) notes;		  /* All that makes the result doubtful. */
};

/* A recording as it was counted. */
struct counted {
	struct profile *profile;
	struct names *names;
	struct report *report;
};

void report_build(struct report *report, struct profile *profile, struct names *names,
		  const struct filter *filter, struct report_options options);
/* The part of report_build() that fills the rows, in no order. */
void report_rank(struct report *report, struct names *names);
/* When it started, in nanoseconds since the epoch; 0 if that is not known. */
uint64_t report_start_time(const struct report *report);
/* Its name and those of the events that are drawn as it, for the caller to free. */
NEVER_NULL char *report_drawn_name(const struct report *report, const struct event *event);
void report_deinit(struct report *report);

/* Fills `report->notes`. It reads no symbols unless `names` already has. */
void report_add_notes(struct report *report, struct names *names, const struct filter *filter);
/* To standard error, for an output that has no place for them. */
void report_log_notes(const struct report *report);

/* For the caller to free: what tells the row's function from its namesakes, or NULL; and the two
 * joined. */
char *row_qualifier(const struct row *row);
char *row_function(const struct row *row);

/*
 * Steps out to the call that a person would say blocked: where the stack enters the library that
 * made the system call, as at pthread_cond_wait. To the root if the stack is all the kernel's.
 */
struct profile_stack report_blocking_call(const struct profile *profile,
					  struct profile_stack stack);

/* How a table with one column for them names a row; only `binary` is needed. The caller frees. */
NEVER_NULL char *row_title(const char *call, const char *function, const char *binary);

/* A share of the whole in percent: by period, or by samples if there are no periods. */
double weight_share(struct weight part, struct weight whole);
/* Orders as qsort() wants: by period, then by samples. */
int weight_heavier_first(struct weight a, struct weight b);
/* True if every occurrence was recorded, so that chance has no part in the weight. */
bool weight_is_exact(const struct event *event, struct weight weight);

#endif
