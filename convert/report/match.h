/*
 * match: which binary and which function of one recording is which of another. Binaries go by the
 * last part of their path and functions by name, so that a rebuild does not matter; a binary that
 * only one side has may be the other's under a new name.
 */
#ifndef CONVERT_REPORT_MATCH_H
#define CONVERT_REPORT_MATCH_H

#include "convert/report/report.h"

enum side { SIDE_BASE, SIDE_NOW, SIDE_COUNT };

/* A function of either side, or of both. */
struct matched_function {
	char *name;	    /* Its stem. */
	char *qualifier;    /* NULL unless both sides tell it from its namesakes. */
	const char *binary; /* The newer recording's path, if it has one. */
};

struct match {
	struct table binaries;		   /* By the last part of the path. */
	struct table functions;		   /* struct matched_function */
	uint32_t *function_of[SIDE_COUNT]; /* Indexes of `functions`, by a side's function. */
};

void match_init(struct match *match, const struct counted *const sides[SIDE_COUNT],
		bool with_inlined);
void match_deinit(struct match *match);

/* The same for a binary and its counterpart. */
struct key match_binary(const struct match *match, const struct binary *binary);
/* The same for a function and its counterpart, and for all namesakes of theirs. */
struct key match_name(const struct match *match, const struct binary *binary, const char *function);

/* `function` is on some stack of that side, and not as names_shown_function() splits it. */
static inline uint32_t match_function(const struct match *match, enum side side, uint32_t function)
{
	return match->function_of[side][function];
}

/* A name without what compilers add to their copies of a function, such as .isra.0. */
NEVER_NULL char *function_stem(const char *name);

#endif
