/*
 * feed: a reader's way into the pipeline. It finds each record's event and time, and passes
 * the records on in batches. One that is too short or of no known event is counted and dropped,
 * and so is one of a kernel type that is too new.
 */
#ifndef CONVERT_INPUT_FEED_H
#define CONVERT_INPUT_FEED_H

#include "convert/core/recording.h"
#include "convert/core/stage.h"

struct feed {
	struct recording *recording;
	struct stage *next;
	uint64_t newest_time;  /* Of all records so far. */
	bool keeps_order;      /* No record goes before an earlier one, whatever its time. */
	bool doubts_build_ids; /* No event asked the kernel for them. */
	size_t named_events;
};

/* True for kernel records, and for notes where they count. */
static inline bool record_is_fed(uint32_t type, bool has_notes)
{
	return type < RECORD_FIRST_USER_TYPE ||
	       (has_notes && type >= NOTE_FIRST && type <= UINT16_MAX);
}

/* Names the events that the input has not named. This happens before any record goes on. */
void feed_name_events(struct feed *feed);

/*
 * Feeds the kernel records and notes that `run` starts with, which lie in `chunk` and are in this
 * machine's byte order. It stops before a record that is not complete, or of a type from
 * RECORD_FIRST_USER_TYPE up to NOTE_FIRST, and leaves the cursor there.
 * Notes count only in a recording that identifies its files; elsewhere it stops at them too.
 */
MUST_CHECK struct error *feed_records(struct feed *feed, struct chunk *chunk, struct cursor *run);

/* The same for whole records that the reader built; they are moved out of `records`. */
MUST_CHECK struct error *feed_built(struct feed *feed, struct buffer *records);

/* Promises that no record still to come is older than `time`. */
MUST_CHECK struct error *feed_round(struct feed *feed, uint64_t time);

#endif
