/*
 * samples: moves samples from their rings to the outbox, or sheds and counts them.
 */
#ifndef RECORD_SAMPLES_H
#define RECORD_SAMPLES_H

#include "record/duplicates.h"
#include "record/rings.h"
#include "record/tracker.h"

#define KERNEL_HITS_CACHED 4096

struct samples {
	const struct plan *plan;
	struct rings *rings;
	struct tracker *tracker;
	struct duplicates *duplicates;
	uint64_t next_time; /* Of the oldest record that is left. */
	bool may_have_lost; /* Its user resets it. */
	bool names_kernel;
	struct buffer scratch;
	uint64_t kernel_hits[KERNEL_HITS_CACHED]; /* Some that the writer has been told of. */
};

void samples_deinit(struct samples *samples);

/* Looks at how far the kernel has written. */
void samples_refresh(struct samples *samples);
/* Of the records that were there at the last refresh, moves those no newer than `until`. */
void samples_move(struct samples *samples, uint64_t until);

#endif
