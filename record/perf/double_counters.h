/*
 * double_counters: a thread that is born while we attach may inherit counters and get its own too.
 * For each thread, kind of record and CPU, the first counter that is heard from wins.
 */
#ifndef RECORD_PERF_DOUBLE_COUNTERS_H
#define RECORD_PERF_DOUBLE_COUNTERS_H

#include "record/perf/event_setup.h"

struct double_counters {
	const struct event_setup *setup;
	bool are_possible;
	struct table winners;
};

void double_counters_init(struct double_counters *doubles, const struct event_setup *setup);
void double_counters_deinit(struct double_counters *doubles);

/* `event` is the listed event that the record's id belongs to. */
bool double_counters_has(struct double_counters *doubles, enum ring_kind ring, uint32_t event,
			 const struct sample_id *where);
/* The number may come back as that of a thread with other counters. */
void double_counters_forget_thread(struct double_counters *doubles, uint32_t tid);

#endif
