/*
 * range_map: finds the range that holds an address. All zeros is an empty map.
 * Ranges never overlap; a new one trims those it covers. Copies share their nodes until one
 * changes, so a fork costs the same however much its parent has mapped.
 * A pointer to a range is valid until its map next changes.
 */
#ifndef LIBUTIL_RANGE_MAP_H
#define LIBUTIL_RANGE_MAP_H

#include "libutil/base.h"

struct range {
	uint64_t start;
	uint64_t end;	/* One past the last address. */
	void *owner;	/* Not owned by the map. */
	uint64_t value; /* Kept as it is when the range is trimmed. */
};

struct range_node;

struct range_map {
	struct range_node *root;
	const struct range *recent;
};

void range_map_clear(struct range_map *map);
/* Replaces the contents of `map` with those of `from`. */
void range_map_copy(struct range_map *map, const struct range_map *from);
/* An empty or inverted range changes nothing. */
void range_map_insert(struct range_map *map, struct range range);
/* The lowest range that ends above `address`, or NULL. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);

/* The range that holds `address`, or NULL. */
static inline const struct range *range_map_find(struct range_map *map, uint64_t address)
{
	const struct range *range = map->recent;
	if (range && address - range->start < range->end - range->start)
		return range;
	range = range_map_next(map, address);
	if (!range || address < range->start)
		return NULL;
	map->recent = range;
	return range;
}

#define RANGE_MAP_FOR_EACH(item, map)                                   \
	for (const struct range *item = range_map_next(map, 0); (item); \
	     (item) = range_map_next(map, (item)->end))

/* The end of `length` bytes from `start`, held below 2^64. */
static inline uint64_t range_end(uint64_t start, uint64_t length)
{
	return length > UINT64_MAX - start ? UINT64_MAX : start + length;
}

#endif
