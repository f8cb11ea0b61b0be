/*
 * waits: the recorder's part of --off-cpu. It moves switch records to the outbox, and reads the
 * stacks of blocked threads that the kernel does not sample for us. No thread is ever stopped.
 */
#ifndef RECORD_WAITS_H
#define RECORD_WAITS_H

#include "record/duplicates.h"
#include "record/rings.h"
#include "record/tracker.h"

struct waits {
	struct rings *rings;
	struct tracker *tracker;
	struct duplicates *duplicates;
	struct event *event; /* NULL without --off-cpu. */
	bool has_lost_count;
	bool reads_every_wait; /* The kernel gives no stacks. */
	bool was_denied;
	size_t stack_size;    /* 0 if no stacks are to be read. */
	struct table threads; /* The last switch of each that we have yet to act on. */
	uint64_t last_switch;
	/* The start or a loss, since when we know only of threads that switched; else 0. */
	uint64_t unknown_since;
	struct table switched; /* The tids of those that did. */
	bool may_have_lost;    /* Its user resets it. */
	struct buffer scratch;
	struct buffer note;
};

void waits_init(struct waits *waits, const struct plan *plan, struct rings *rings,
		struct tracker *tracker, struct duplicates *duplicates);
void waits_deinit(struct waits *waits);

/* Moves the switch records, and reads the stacks of threads that have newly blocked. */
void waits_move(struct waits *waits);
/* How soon waits_move() should be called again; UINT64_MAX if its rings will say. */
uint64_t waits_interval(const struct waits *waits, uint64_t now);

/*
 * Says what each of the threads (pairs of pid and tid) has been doing from `unknown_since` on,
 * if it has not switched, and clears that time unless more records are lost meanwhile.
 */
void waits_survey(struct waits *waits, const struct table *threads);
/* Says that a process whose counters turned themselves on has been running since `time`. */
void waits_start_running(struct waits *waits, uint32_t pid, uint64_t time);

#endif
