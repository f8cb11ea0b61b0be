/*
 * double_counters: a thread that is born while we attach may inherit counters and get its own too.
 * For each thread, kind of record and CPU, the first counter that is heard from wins.
 */
#ifndef RECORD_PERF_DOUBLE_COUNTERS_H
#define RECORD_PERF_DOUBLE_COUNTERS_H

#include "libutil/perf/tasks.h"
#include "record/perf/event_setup.h"

struct double_counters {
	const struct event_setup *setup;
	bool are_possible;
	struct table winners;
	struct table *doubled_ids; /* Gets the later of each two counters that count the same. */
	uint32_t swept_count;
};

struct counter_kind {
	enum ring_kind ring;
	uint32_t event; /* The listed event that its ids belong to. */
	bool is_twin;
};

void double_counters_init(struct double_counters *doubles, const struct event_setup *setup,
			  struct table *doubled_ids);
void double_counters_deinit(struct double_counters *doubles);

bool double_counters_has(struct double_counters *doubles, struct counter_kind kind,
			 const struct sample_id *where);
/* The number may come back as that of a thread with other counters. */
void double_counters_forget_thread(struct double_counters *doubles, uint32_t tid);
/* Now and then, forgets those that have exited, whose last records come after their exit. */
void double_counters_tidy(struct double_counters *doubles, const struct tasks *tasks);

#endif
