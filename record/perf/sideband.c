#include "record/perf/sideband.h"

#include <limits.h>

/* A mapping with the longest path, behind a LOST record. */
#define LARGEST_RECORD (PATH_MAX + 256)

void sideband_deinit(struct sideband *sideband)
{
	buffer_deinit(&sideband->records);
	buffer_deinit(&sideband->spare);
	VECTOR_FREE(&sideband->entries);
}

static struct span record_at(const struct buffer *records, size_t offset)
{
	return (struct span){ records->data + offset, record_header(records->data + offset).size };
}

/* Keeps only the records that have not been taken and are older or newer than the gap. */
static void compact(struct sideband *sideband, struct gap gap)
{
	struct buffer kept = sideband->spare;
	kept.size = 0;
	size_t count = 0;
	for (size_t i = sideband->taken; i < sideband->entries.count; i++) {
		const struct sideband_entry entry = sideband->entries.items[i];
		if (entry.where.time > gap.from && entry.where.time <= gap.to)
			continue;
		sideband->entries.items[count++] =
			(struct sideband_entry){ entry.where, kept.size };
		buffer_put_span(&kept, record_at(&sideband->records, entry.offset));
	}
	sideband->spare = sideband->records;
	sideband->records = kept;
	sideband->entries.count = count;
	sideband->taken = 0;
}

/* Returns the time after which the ring may have lost records, or UINT64_MAX. */
static uint64_t empty_ring(struct sideband *sideband, struct ring *ring,
			   const struct sample_layout *layout)
{
	uint64_t whole_until = sideband->whole_until;
	ring_refresh(ring);
	for (struct span record; ring_peek(ring, &sideband->spare, &record);
	     ring_skip(ring, record)) {
		struct sideband_entry entry = { .offset = sideband->records.size };
		if (record_header(record.data).type == PERF_RECORD_LOST ||
		    !sample_id_parse(layout, record, &entry.where) ||
		    entry.where.time <= sideband->last_gap_end)
			continue;
		/* Further on, a long record may have been refused and a short one still taken. */
		if (ring->position - ring->tail + LARGEST_RECORD <= ring->size)
			whole_until = MAX(whole_until, entry.where.time);
		buffer_put_span(&sideband->records, record);
		/* We ask for no build ids, so the flag was meant for another profiler. */
		record_drop_build_id_flag(sideband->records.data + entry.offset);
		VECTOR_PUSH(&sideband->entries, entry);
	}
	return ring_release(ring, LARGEST_RECORD) ? whole_until : UINT64_MAX;
}

static int compare_entries(const void *left, const void *right)
{
	const struct sideband_entry *a = left, *b = right;
	return a->where.time != b->where.time ? COMPARE(a->where.time, b->where.time) :
						COMPARE(a->offset, b->offset);
}

struct gap sideband_collect(struct sideband *sideband, struct rings *rings,
			    struct counters *counters, uint64_t now)
{
	struct gap gap = { .from = UINT64_MAX };
	compact(sideband, gap);
	const bool was_deaf = sideband->was_deaf;
	sideband->was_deaf = false;
	if (was_deaf)
		gap.from = sideband->whole_until;
	VECTOR_FOR_EACH (ring, &rings->kinds[RING_SIDEBAND]) {
		const uint64_t whole_until =
			empty_ring(sideband, ring, event_setup_layout(counters->setup));
		gap.from = MIN(gap.from, whole_until);
	}
	VECTOR_SORT(&sideband->entries, compare_entries);
	sideband->whole_until = MAX(sideband->whole_until, now);
	if (gap.from == UINT64_MAX || !(was_deaf || counters_may_have_lost_sideband(counters)))
		return (struct gap){ 0 };
	gap.from = MIN(gap.from, now);
	gap.to = sideband->whole_until = sideband->last_gap_end = monotonic_ns();
	compact(sideband, gap);
	return gap;
}

bool sideband_next(struct sideband *sideband, uint64_t until, struct span *record,
		   struct sample_id *where)
{
	if (sideband->taken == sideband->entries.count ||
	    sideband->entries.items[sideband->taken].where.time > until)
		return false;
	const struct sideband_entry *entry = &sideband->entries.items[sideband->taken++];
	*record = record_at(&sideband->records, entry->offset);
	*where = entry->where;
	return true;
}
