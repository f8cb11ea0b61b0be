/*
 * samples: moves samples from their rings to the capture.
 */
#ifndef RECORD_PERF_SAMPLES_H
#define RECORD_PERF_SAMPLES_H

#include "record/perf/double_counters.h"
#include "record/perf/short_tasks.h"

struct samples {
	const struct event_setup *setup;
	struct rings *rings;
	struct capture *capture;
	struct double_counters *doubles;
	struct short_tasks *short_tasks;
	uint64_t next_time; /* Of the oldest record that is left. */
	bool may_have_lost; /* Its user resets it. */
	struct buffer scratch;
};

void samples_deinit(struct samples *samples);

/* Reads how far the kernel has written. */
void samples_refresh(struct samples *samples);
/* Of the records that were there at the last refresh, moves those no newer than `until`. */
void samples_move(struct samples *samples, uint64_t until);
/* Waits for the records that the capture has only borrowed, and frees their room. */
void samples_end_pass(struct samples *samples);

#endif
