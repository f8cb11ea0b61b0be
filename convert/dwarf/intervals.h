/*
 * intervals: finds all the ranges that hold an address. Unlike a range_map's they may overlap,
 * as those of folded and of duplicated code do. All zeros is empty.
 */
#ifndef CONVERT_DWARF_INTERVALS_H
#define CONVERT_DWARF_INTERVALS_H

#include "libutil/base.h"

struct interval {
	uint64_t start;
	uint64_t end;
	uint64_t reach; /* The highest end of this one and all before it. */
	size_t value;
};

struct intervals {
	VECTOR(struct interval) list;
	size_t sorted_count;
};

void intervals_deinit(struct intervals *intervals);
/* An empty or inverted range is passed over. */
void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, size_t value);

/* They come by falling start, and then by rising value. `after` is NULL for the first. */
const struct interval *intervals_next(struct intervals *intervals, uint64_t address,
				      const struct interval *after);

#define INTERVALS_FOR_EACH_AT(item, intervals, address) \
	for (const struct interval *item = NULL;        \
	     ((item) = intervals_next(intervals, address, item));)

#endif
