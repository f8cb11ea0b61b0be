/*
 * address_counts: samples by location, for when there are millions. In one table of all locations,
 * each sample would wait for memory. Here it joins a list for its region of the binary, and a full
 * list is counted at once, in the cache.
 */
#ifndef CONVERT_PROFILE_ADDRESS_COUNTS_H
#define CONVERT_PROFILE_ADDRESS_COUNTS_H

#include "convert/model/model.h"
#include "convert/profile/counting.h"

#define REGION_BITS 16
#define REGION_MASK ((UINT64_C(1) << REGION_BITS) - 1)
#define RECENT_REGIONS 4096
/* How far apart the places of two binaries' first regions are; the golden section. */
#define RECENT_STEP 2531

struct region {
	VECTOR(uint64_t) waiting; /* Each a sample's period, above its offset in the region. */
	VECTOR(struct offset_count) counts;
};

struct address_counts {
	struct table regions;		 /* By the key of their first location. */
	uint16_t *places;		 /* By offset, for the region that is being counted. */
	uint32_t recent[RECENT_REGIONS]; /* Indexes. Neighbours do not collide, as hashes would. */
};

typedef void location_visitor(void *context, struct location location, struct weight weight);

void address_counts_init(struct address_counts *counts);
void address_counts_deinit(struct address_counts *counts);

void address_counts_make_room(struct address_counts *counts, struct region *region);

static inline bool address_counts_takes(struct weight weight)
{
	return weight.samples == 1 && weight.period <= UINT64_MAX >> REGION_BITS;
}

static inline struct region *address_counts_region(struct address_counts *counts, struct key key)
{
	struct table *regions = &counts->regions;
	uint32_t *recent = &counts->recent[((key.low >> REGION_BITS) + key.high * RECENT_STEP) %
					   RECENT_REGIONS];
	if (*recent >= regions->count || !key_equal(*table_key(regions, *recent), key))
		*recent = table_intern(regions, key);
	return table_value(regions, *recent);
}

static inline void address_counts_add(struct address_counts *counts, struct location location,
				      uint64_t period)
{
	const uint64_t sample = period << REGION_BITS | (location.offset & REGION_MASK);
	location.offset &= ~REGION_MASK;
	struct region *region = address_counts_region(counts, location_key(location));
	if (region->waiting.count == region->waiting.capacity)
		address_counts_make_room(counts, region);
	region->waiting.items[region->waiting.count++] = sample;
}

/* Gives each location once, by binary and offset, and is then empty. */
void address_counts_drain(struct address_counts *counts, const struct model *model,
			  location_visitor *visit, void *context);

#endif
