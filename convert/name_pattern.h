/*
 * name_pattern: the file names of --every, in which %n is an interval's number, %t its start in UTC
 * and %% a percent sign.
 */
#ifndef CONVERT_NAME_PATTERN_H
#define CONVERT_NAME_PATTERN_H

#include "libutil/error.h"

struct interval_stamp {
	uint64_t number;    /* From 1. */
	uint64_t wall_time; /* Nanoseconds since the epoch. */
};

/* It is an error if two intervals of this length would get one file. */
MUST_CHECK struct error *name_pattern_check(const char *pattern, uint64_t length);
bool name_pattern_has(const char *pattern, char letter);
/* For the caller to free. */
NEVER_NULL char *name_pattern_fill(const char *pattern, struct interval_stamp stamp);

#endif
