/*
 * radix_sort: for the many items that qsort() is too slow for. It is stable.
 */
#ifndef LIBUTIL_RADIX_SORT_H
#define LIBUTIL_RADIX_SORT_H

#include "libutil/base.h"

#define RADIX_BITS 9
#define RADIX_MASK ((1U << RADIX_BITS) - 1)

static inline uint64_t radix_number(const uint8_t *item)
{
	uint64_t number;
	memcpy(&number, item, sizeof(number));
	return number;
}

/* By the uint64_t that each item starts with. Inlined, so that `size` is a constant. */
static inline __attribute__((always_inline)) void radix_sort(void *items, size_t count, size_t size)
{
	uint8_t *from = items;
	uint64_t varying = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= radix_number(from + i * size) ^ radix_number(from);
		is_sorted &= radix_number(from + (i - 1) * size) <= radix_number(from + i * size);
	}
	if (is_sorted)
		return;
	CLEANUP(freep) uint8_t *spare = must_realloc(NULL, count, size);
	for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
		if (!(varying >> shift & RADIX_MASK))
			continue;
		size_t places[RADIX_MASK + 2] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(radix_number(from + i * size) >> shift & RADIX_MASK) + 1]++;
		for (size_t digit = 1; digit <= RADIX_MASK; digit++)
			places[digit] += places[digit - 1];
		uint8_t *to = from == spare ? items : spare;
		for (const uint8_t *item = from; item < from + count * size; item += size)
			memcpy(to + size * places[radix_number(item) >> shift & RADIX_MASK]++, item,
			       size);
		from = to;
	}
	if (from == spare)
		memcpy(items, spare, count * size);
}

#endif
