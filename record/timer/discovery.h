/*
 * discovery: finds the target's new threads and children without tracing it. Ids are handed out in
 * order, so at each tick we look at those since the last; a sweep of /proc finds any that we
 * missed.
 */
#ifndef RECORD_TIMER_DISCOVERY_H
#define RECORD_TIMER_DISCOVERY_H

#include "record/timer/followed.h"

struct discovery {
	const struct target *target;
	struct followed *followed;
	int loadavg_fd;
	uint32_t last_id;
	uint64_t polled_at;
	struct id_list unborn; /* Handed out, but not in /proc yet. */
	struct table swept;    /* The pids of the last sweep. */
};

/* Processes that are there by now are the target's only if it names them. */
void discovery_init(struct discovery *discovery, const struct target *target,
		    struct followed *followed);
void discovery_deinit(struct discovery *discovery);

/* Follows the target, and all that it has started since discovery_init(). */
void discovery_start(struct discovery *discovery);
void discovery_poll(struct discovery *discovery, uint64_t now);
void discovery_sweep(struct discovery *discovery);

#endif
