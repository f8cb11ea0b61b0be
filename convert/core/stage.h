/*
 * stage: how records move through the converter.
 * A batch lists records that lie in one shared chunk. Each is complete, in this machine's byte
 * order, and long enough for the fixed fields or the trailer of its event.
 */
#ifndef CONVERT_CORE_STAGE_H
#define CONVERT_CORE_STAGE_H

#include "libutil/perf/event_table.h"

/* Bytes that stay in place for as long as anyone holds a reference. */
struct chunk {
	uint32_t references;
	bool is_mapped; /* Then the bytes never grow. */
	struct buffer bytes;
};

NEVER_NULL struct chunk *chunk_create(void);
/* A private view of part of a file, from a page boundary. NULL if it cannot be mapped. */
struct chunk *chunk_map(int fd, uint64_t offset, size_t size);
struct chunk *chunk_share(struct chunk *chunk);
void chunk_release(struct chunk *chunk); /* Accepts NULL. */

static inline void chunk_releasep(struct chunk **chunk)
{
	chunk_release(*chunk);
}

struct record {
	const uint8_t *data;
	uint64_t time;	/* 0 if it has none: it then applies at once. */
	uint32_t event; /* An index into the event table; 0 for a record of no event. */
	uint16_t type;
	uint16_t size;
};

static inline struct span record_span(const struct record *record)
{
	return (struct span){ record->data, record->size };
}

struct batch {
	/* A stage shares it to keep the records. NULL if they last only as long as the call. */
	struct chunk *chunk;
	const struct record *records;
	size_t count;
	/* If not 0, no later batch holds a record older than this. */
	uint64_t complete_before;
};

struct stage {
	struct error *(*push)(struct stage *self, const struct batch *batch);
	struct error *(*finish)(struct stage *self); /* Flushes, then finishes `next`. */
	struct stage *next;
	/* If set and true, samples need only keep their order against records of other types. */
	bool (*takes_samples_unsorted)(const struct stage *self);
};

#endif
