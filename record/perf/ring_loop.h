/*
 * ring_loop: empties every ring, in passes. Within a pass, sideband records and samples are merged
 * by time, so a sample meets its process as it was when the sample was taken.
 */
#ifndef RECORD_PERF_RING_LOOP_H
#define RECORD_PERF_RING_LOOP_H

#include <poll.h>

#include "record/os/cpu_watch.h"
#include "record/perf/off_cpu.h"
#include "record/perf/pinned_readers.h"
#include "record/perf/samples.h"
#include "record/perf/sideband.h"

/* All zeros has no rings. */
struct ring_loop {
	struct event_setup *setup;
	struct rings *rings;
	struct counters *counters;
	struct capture *capture;
	struct double_counters doubles;
	struct short_tasks short_tasks;
	struct sideband sideband;
	struct samples samples;
	struct off_cpu off_cpu;
	struct pinned_readers readers;
	struct cpu_watch cpus;

	/* Told of each fork and exit, if it is set. */
	void (*on_task)(void *context, uint32_t type, const struct task_record *task,
			uint64_t time);
	void *context;

	VECTOR(struct pollfd) fds; /* The caller's, then the rings', with the sideband's last. */
	uint64_t drained_at;
	uint64_t cpus_polled_at;
	uint64_t totals_read_at;
	uint64_t patience; /* How long to sleep if nothing wakes us. */
	uint64_t new_binaries;
	unsigned sideband_wakes; /* In this round. */
	uint64_t gap_count;
};

/* `wake_fd` also ends ring_loop_wait(). */
void ring_loop_init(struct ring_loop *loop, struct counters *counters, struct rings *rings,
		    struct capture *capture, int wake_fd);
void ring_loop_deinit(struct ring_loop *loop);

/* Makes every process of the machine unread. */
void ring_loop_add_all_processes(struct ring_loop *loop, bool can_wait);
/* Empties the sideband and sample rings once, and no more. */
void ring_loop_step(struct ring_loop *loop);
/* Reads the unread processes from /proc, and empties the rings in between, until `deadline`. */
void ring_loop_read_processes(struct ring_loop *loop, uint64_t deadline);

/* These three are as in struct sampler. */
bool ring_loop_wait(struct ring_loop *loop, uint64_t deadline);
void ring_loop_poll(struct ring_loop *loop);
void ring_loop_end_round(struct ring_loop *loop, bool is_exact);

#endif
