/*
 * top: the functions of the last few seconds, by name. Each second counts half as much as the one
 * after it, and what has faded away is forgotten.
 */
#ifndef CONVERT_LIVE_TOP_H
#define CONVERT_LIVE_TOP_H

#include "libutil/table.h"

struct top {
	struct table functions; /* struct top_row */
	struct table calls;	/* A weight, by the ids of the callee and the caller. */
	double weight;
	uint64_t stack_count;
};

void top_init(struct top *top);
void top_deinit(struct top *top);

/* The function's id, which holds until top_fade(). */
uint64_t top_function(struct top *top, const char *name, const char *binary);
/* `functions` runs from the leaf outward. */
void top_add(struct top *top, const uint64_t *functions, size_t depth, double weight);
/* Ends a second. */
void top_fade(struct top *top);

struct top_row {
	uint64_t id;
	char *name, *binary; /* Printable. */
	double self, total;
	uint64_t counted_for; /* The last stack that added to its total. */
};

struct top_call {
	uint64_t callee;
	size_t caller; /* An index into the rows. */
	double share;
};

/* A copy for another thread, with shares in percent. */
struct top_view {
	char *heading;
	bool has_stacks;
	VECTOR(struct top_row) rows;
	VECTOR(struct top_call) calls;
};

NEVER_NULL struct top_view *top_view_create(const struct top *top);
void top_view_destroy(struct top_view *view); /* Accepts NULL. */

/* One line of a table. For a caller, `total` is the share of all samples that have the call. */
struct top_lines {
	VECTOR(struct top_row) list; /* The strings are the view's. */
};

/* These replace `lines`, the heaviest first. */
void top_view_rank(const struct top_view *view, bool by_total, struct top_lines *lines);
void top_view_callers(const struct top_view *view, uint64_t callee, struct top_lines *lines);

enum top_columns { COLUMNS_SELF = 1, COLUMNS_TOTAL = 2 };

/* A line of text for the caller to free; the headings if `row` is NULL. */
NEVER_NULL char *top_format(const struct top_row *row, unsigned columns, size_t name_width);

#endif
