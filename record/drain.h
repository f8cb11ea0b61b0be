/*
 * drain: one thread's work of emptying every ring, in passes. Within a pass, sideband records and
 * samples are merged by time, so a sample meets its process as it was when the sample was taken.
 */
#ifndef RECORD_DRAIN_H
#define RECORD_DRAIN_H

#include <poll.h>

#include "record/samples.h"
#include "record/sideband.h"
#include "record/waits.h"

struct drain {
	struct plan *plan;
	struct rings *rings;
	struct counters *counters;
	struct outbox outbox;
	struct tracker tracker;
	struct duplicates duplicates;
	struct sideband sideband;
	struct samples samples;
	struct waits waits;

	/* Told of each fork and exit, if it is set. */
	void (*on_task)(void *context, uint32_t type, const struct task_record *task,
			uint64_t time);
	void *context;

	VECTOR(struct pollfd) fds; /* The caller's, then the rings', with the sideband's last. */
	uint64_t drained_at;
	uint64_t flushed_at;
	uint64_t totals_read_at;
	uint64_t jit_polled_at;
	uint64_t patience; /* How long to sleep if nothing wakes us. */
	uint64_t unwanted_count;
	unsigned sideband_wakes; /* Since the last timed flush. */
	uint64_t gap_count;
};

/* `wake_fd` also ends drain_wait(). `descriptors` is how many binaries may be held open. */
NEVER_NULL struct drain *drain_create(struct counters *counters, struct rings *rings,
				      struct writer *writer, int wake_fd, size_t descriptors);
/* Accepts NULL. */
void drain_destroy(struct drain *drain);

/* Describes the kernel and its modules, if they are sampled. */
void drain_put_kernel(struct drain *drain);
/* Makes every process of the machine unread. */
void drain_add_all_processes(struct drain *drain);
/* Empties the sideband and sample rings once, and no more. */
void drain_step(struct drain *drain);
/* Reads the unread processes from /proc, and drains in between. Gives up at `deadline`. */
void drain_read_processes(struct drain *drain, uint64_t deadline);

/* Sleeps until there is something to do, or until `deadline`. True if `wake_fd` may be ready. */
bool drain_wait(struct drain *drain, uint64_t deadline);
/* Does all that is due, and returns true if that took in a flush. */
bool drain_pass(struct drain *drain);
/* True if switch records were lost, and this is a good time for waits_survey(). */
bool drain_wants_survey(const struct drain *drain);
/* Has --keep-last write what it holds as of now. */
void drain_snapshot(struct drain *drain);
/* Sampling has stopped: sends all that is left. */
void drain_finish(struct drain *drain);

#endif
