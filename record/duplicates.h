/*
 * duplicates: a thread that is born while we attach may inherit counters and get its own too.
 * For each thread, kind of record and CPU, the first counter that is heard from wins.
 */
#ifndef RECORD_DUPLICATES_H
#define RECORD_DUPLICATES_H

#include "record/plan.h"

struct duplicates {
	const struct plan *plan;
	bool are_possible;
	struct table winners;
};

void duplicates_init(struct duplicates *duplicates, const struct plan *plan);
void duplicates_deinit(struct duplicates *duplicates);

/* `event` is the listed event that the record's id belongs to. */
bool duplicates_has(struct duplicates *duplicates, enum ring_kind ring, uint32_t event,
		    const struct sample_id *where);
/* The number may come back as that of a thread with other counters. */
void duplicates_forget_thread(struct duplicates *duplicates, uint32_t tid);

#endif
