/*
 * destination: where the writer puts rounds: a stream, or the history of --keep-last.
 * Between its creation and finish(), only the writer's threads use it, and one at a time.
 */
#ifndef RECORD_OUTPUT_DESTINATION_H
#define RECORD_OUTPUT_DESTINATION_H

#include <stdatomic.h>

#include "record/output/round.h"

/* What a recording holds, for the closing line. */
struct summary {
	uint64_t samples;
	uint64_t size;
	struct event_totals totals; /* Of all events together, but for this: */
	uint64_t lost_wait_records;
	unsigned failed_snapshots; /* Each was reported when it failed. */
};

struct destination {
	void (*add_round)(struct destination *self, struct round *round);
	/* Takes the body of a BLOCK_KERNEL_SYMBOLS. */
	void (*add_symbols)(struct destination *self, const struct buffer *body);
	/* Writes the end of the recording. It must have had a round. */
	struct error *(*finish)(struct destination *self, const struct end_fact *end,
				struct summary *summary);
	void (*destroy)(struct destination *self);

	/* It writes only at the end, and then about this many bytes at most; or 0. */
	size_t holds_back;
	/* Any thread may read these two. */
	_Atomic uint64_t size;
	atomic_bool has_failed;
};

void summary_add_totals(struct summary *summary, const struct event_totals *totals,
			const struct event_table *events);

#endif
