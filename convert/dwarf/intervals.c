#include "convert/dwarf/intervals.h"

void intervals_deinit(struct intervals *intervals)
{
	VECTOR_FREE(&intervals->list);
	intervals->sorted_count = 0;
}

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, size_t value)
{
	if (start < end)
		VECTOR_PUSH(&intervals->list, (struct interval){ start, end, 0, value });
}

static int compare_intervals(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->value, a->value);
}

static void arrange(struct intervals *intervals)
{
	VECTOR_SORT(&intervals->list, compare_intervals);
	uint64_t reach = 0;
	VECTOR_FOR_EACH (item, &intervals->list)
		item->reach = reach = MAX(reach, item->end);
	intervals->sorted_count = intervals->list.count;
}

static size_t count_up_to(const struct intervals *intervals, uint64_t address)
{
	size_t low = 0;
	for (size_t high = intervals->list.count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		if (intervals->list.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct interval *intervals_next(struct intervals *intervals, uint64_t address,
				      const struct interval *after)
{
	if (intervals->sorted_count != intervals->list.count)
		arrange(intervals);
	const struct interval *items = intervals->list.items;
	for (size_t i = after ? (size_t)(after - items) : count_up_to(intervals, address);
	     i-- && items[i].reach > address;) {
		if (items[i].end > address)
			return &items[i];
	}
	return NULL;
}
