#include "convert/profile/address_counts.h"

#include "libutil/radix_sort.h"

/* Each generated function is a region, often with few addresses. */
#define SHORTEST_FULL_LIST 32

struct offset_count {
	uint64_t offset : REGION_BITS;
	uint64_t samples : 64 - REGION_BITS;
	uint64_t period;
};

struct weighted_offset {
	uint64_t offset;
	struct weight weight;
};

void address_counts_init(struct address_counts *counts)
{
	*counts = (struct address_counts){ 0 };
	table_init(&counts->regions, sizeof(struct region));
}

static void region_deinit(struct region *region)
{
	VECTOR_FREE(&region->waiting);
	VECTOR_FREE(&region->counts);
}

void address_counts_deinit(struct address_counts *counts)
{
	for (uint32_t i = 0; i < counts->regions.count; i++)
		region_deinit(table_value(&counts->regions, i));
	table_deinit(&counts->regions);
	free(TAKE(counts->places));
}

/* Stale entries in `places` do no harm, as each is checked against the count's offset. */
static void count_waiting(struct address_counts *counts, struct region *region)
{
	if (!counts->places)
		counts->places = must_calloc(REGION_MASK + 1, sizeof(*counts->places));
	uint16_t *places = counts->places;
	for (size_t i = 0; i < region->counts.count; i++)
		places[region->counts.items[i].offset] = (uint16_t)i;
	VECTOR_FOR_EACH (sample, &region->waiting) {
		const uint16_t offset = *sample & REGION_MASK;
		if (places[offset] >= region->counts.count ||
		    region->counts.items[places[offset]].offset != offset) {
			places[offset] = (uint16_t)region->counts.count;
			VECTOR_PUSH(&region->counts, (struct offset_count){ .offset = offset });
		}
		struct offset_count *count = &region->counts.items[places[offset]];
		count->samples++;
		count->period = saturating_add(count->period, *sample >> REGION_BITS);
	}
	region->waiting.count = 0;
}

/* Counting visits all of the region's counts, so there must be as many samples to pay for it. */
void address_counts_make_room(struct address_counts *counts, struct region *region)
{
	if (region->waiting.count >= MAX(region->counts.count, SHORTEST_FULL_LIST))
		count_waiting(counts, region);
	VECTOR_RESERVE(&region->waiting, 1);
}

static void visit_region(const struct region *region, struct location start,
			 location_visitor *visit, void *context)
{
	const size_t count = region->counts.count;
	CLEANUP(freep) struct weighted_offset *sorted = must_realloc(NULL, count, sizeof(*sorted));
	for (size_t i = 0; i < count; i++) {
		const struct offset_count item = region->counts.items[i];
		sorted[i] = (struct weighted_offset){ item.offset, { item.samples, item.period } };
	}
	radix_sort(sorted, count, sizeof(*sorted));
	for (size_t i = 0; i < count; i++) {
		struct location location = start;
		location.offset += sorted[i].offset;
		visit(context, location, sorted[i].weight);
	}
}

static int compare_keys(const void *left, const void *right)
{
	const struct key *a = left, *b = right;
	return a->high != b->high ? COMPARE(a->high, b->high) : COMPARE(a->low, b->low);
}

void address_counts_drain(struct address_counts *counts, const struct model *model,
			  location_visitor *visit, void *context)
{
	VECTOR(struct key) keys = { 0 };
	for (uint32_t i = 0; i < counts->regions.count; i++)
		VECTOR_PUSH(&keys, *table_key(&counts->regions, i));
	VECTOR_SORT(&keys, compare_keys);
	VECTOR_FOR_EACH (key, &keys) {
		struct region *region = table_find(&counts->regions, *key);
		count_waiting(counts, region);
		visit_region(region, model_location_of_key(model, *key), visit, context);
		region_deinit(region);
	}
	VECTOR_FREE(&keys);
	table_clear(&counts->regions);
}
