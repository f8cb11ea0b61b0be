/*
 * perf_map: the text in which a runtime names its generated code, a line "START SIZE NAME" each.
 */
#ifndef LIBUTIL_BINARY_PERF_MAP_H
#define LIBUTIL_BINARY_PERF_MAP_H

#include "libutil/cursor.h"

struct perf_map_line {
	uint64_t start;
	uint64_t size;
	const char *name;
};

/* Calls `take` with each line that makes sense. The name lasts only as long as the call. */
void perf_map_parse(struct span text, void (*take)(void *context, const struct perf_map_line *line),
		    void *context);

/* Takes as many whole lines as fit `limit` bytes, and skips a longer one; false if there is none.
 */
bool perf_map_take_lines(struct cursor *text, size_t limit, struct span *lines);

#endif
