/*
 * tracker: passes sideband records on, and learns from them what must be saved while it is there:
 * binaries, JIT maps and where stacks end. Records and samples must come in time order.
 */
#ifndef RECORD_TRACKER_H
#define RECORD_TRACKER_H

#include "libutil/perf/tasks.h"
#include "record/files.h"
#include "record/jit.h"
#include "record/plan.h"
#include "record/stack_top.h"

struct tracker {
	const char *proc;
	const struct sample_layout *layout;
	struct outbox *outbox;
	struct tasks tasks;
	struct files files;
	struct jit jit;
	struct table unread; /* Pids whose mappings we have not seen made, for /proc to tell. */
	uint64_t hears_all_since; /* Until then, some CPUs or threads may lack their counters. */
	struct process *last_sampled;
	uint64_t swept_at;
	uint32_t swept_count;
	bool was_denied;
};

/* `descriptors` is how many binaries may be held open. */
void tracker_init(struct tracker *tracker, const struct plan *plan, struct outbox *outbox,
		  size_t descriptors);
void tracker_deinit(struct tracker *tracker);

/* Takes a record from a sideband ring. */
void tracker_put(struct tracker *tracker, struct span record, const struct sample_id *where);
/* Records were lost between these times: all processes become unread. */
void tracker_put_gap(struct tracker *tracker, uint64_t from, uint64_t to);

void tracker_add_unread(struct tracker *tracker, uint32_t pid);
/* Describes one unread process from /proc, unless an exec has done so meanwhile. */
void tracker_read_one(struct tracker *tracker);

/* Says that a thread was sampled, so its process's binaries will be needed. */
void tracker_sampled(struct tracker *tracker, uint32_t pid, uint32_t tid);
/* How much of the stack of the thread that was sampled last may be recorded. */
size_t tracker_cut_stack(struct tracker *tracker, const struct stack_read *stack);

/* Now and then, lets go of binaries that no process has mapped any more. */
void tracker_tidy(struct tracker *tracker, uint64_t now);
void tracker_finish(struct tracker *tracker);

#endif
