/*
 * ring: reads the records of one perf ring buffer, in place unless they wrap.
 * A record stays valid until ring_release(); one that wrapped, only until the next ring_peek().
 */
#ifndef RECORD_PERF_KERNEL_RING_H
#define RECORD_PERF_KERNEL_RING_H

#include <stdatomic.h>

#include "libutil/perf/records.h"

/* The recording lists its ids at its start, so a later counter goes by that of an earlier one. */
struct id_alias {
	uint64_t own;
	uint64_t listed;
};

struct ring {
	int fd;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;	    /* A power of two. */
	uint64_t tail;	    /* The kernel may write up to a whole ring beyond this. */
	uint64_t position;  /* Of the next record. */
	uint64_t head;	    /* As of the last ring_refresh(). */
	uint64_t last_time; /* For the reader: up to when it knows that nothing was lost. */
	VECTOR(struct id_alias) aliases; /* Only if records have PERF_SAMPLE_IDENTIFIER. */
};

static inline uint64_t ring_load_head(const struct ring *ring)
{
	return atomic_load((_Atomic uint64_t *)&ring->control->data_head);
}

static inline void ring_refresh(struct ring *ring)
{
	ring->head = ring_load_head(ring);
}

/* For those who only look at a ring. The bytes may wrap. */
static inline void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	const size_t offset = (size_t)position & (ring->size - 1);
	const size_t first = MIN(size, ring->size - offset);
	memcpy(out, ring->data + offset, first);
	memcpy((uint8_t *)out + first, ring->data, size - first);
}

/* The ring itself cannot be written to. */
static inline void ring_apply_aliases(const struct ring *ring, struct buffer *scratch,
				      struct span *record)
{
	if (record->data != scratch->data) {
		scratch->size = 0;
		buffer_put_span(scratch, *record);
		record->data = scratch->data;
	}
	const bool is_sample = record_header(record->data).type == PERF_RECORD_SAMPLE;
	uint8_t *id = scratch->data + (is_sample ? RECORD_HEADER_SIZE : record->size - WORD);
	VECTOR_FOR_EACH (alias, &ring->aliases) {
		if (memcmp(id, &alias->own, WORD) == 0)
			memcpy(id, &alias->listed, WORD);
	}
}

/* False if there is no record before the head. A wrapped one is put together in `scratch`. */
static inline bool ring_peek(struct ring *ring, struct buffer *scratch, struct span *record)
{
	if (ring->position == ring->head)
		return false;
	/* Records are multiples of 8 bytes, so a header never wraps. */
	const size_t offset = (size_t)ring->position & (ring->size - 1);
	*record = (struct span){ ring->data + offset, record_header(ring->data + offset).size };
	if (record->size < RECORD_HEADER_SIZE || record->size > ring->head - ring->position) {
		ring->position = ring->head;
		return false;
	}
	if (record->size > ring->size - offset) {
		scratch->size = 0;
		buffer_put(scratch, record->data, ring->size - offset);
		buffer_put(scratch, ring->data, record->size - scratch->size);
		record->data = scratch->data;
	}
	if (ring->aliases.count)
		ring_apply_aliases(ring, scratch, record);
	return true;
}

static inline void ring_skip(struct ring *ring, struct span record)
{
	ring->position += record.size;
}

/*
 * Hands the room of skipped records back to the kernel. Returns true if, at any time since the
 * last release, there may have been no room for a record of `largest` bytes.
 */
static inline bool ring_release(struct ring *ring, size_t largest)
{
	const uint64_t earlier_tail = ring->tail;
	if (ring->position != earlier_tail)
		atomic_store((_Atomic uint64_t *)&ring->control->data_tail, ring->position);
	ring->tail = ring->position;
	return ring_load_head(ring) - earlier_tail + largest > ring->size;
}

#endif
