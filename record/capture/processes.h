/*
 * processes: passes sideband records on, and learns from them what must be saved while it is there:
 * binaries, what runtimes know, and where stacks end. Records and samples must come in time order.
 */
#ifndef RECORD_CAPTURE_PROCESSES_H
#define RECORD_CAPTURE_PROCESSES_H

#include "libutil/perf/tasks.h"
#include "record/capture/binaries.h"
#include "record/capture/late_reads.h"
#include "record/capture/runtimes/runtimes.h"
#include "record/capture/stack_top.h"

struct processes {
	const char *proc;
	struct round_builder *rounds;
	struct binaries *binaries;
	struct runtimes *runtimes;
	struct tasks tasks;
	struct table unread; /* Pids whose mappings we have not seen made, for /proc to tell. */
	struct late_reads late;
	uint64_t hears_all_since; /* Until then, the records of some tasks may be missing. */
	struct process *last_sampled;
	struct buffer scratch;
	uint64_t swept_at;
	uint32_t swept_count;
	bool was_denied;
};

void processes_init(struct processes *processes, struct binaries *binaries,
		    struct runtimes *runtimes);
void processes_deinit(struct processes *processes);

void processes_put(struct processes *processes, struct span record, const struct sample_id *where);
/* Records were lost between these times: all processes become unread. */
void processes_put_gap(struct processes *processes, uint64_t from, uint64_t to);

void processes_add_unread(struct processes *processes, uint32_t pid);
/* Describes one unread process from /proc, unless an exec has done so meanwhile. */
void processes_read_one(struct processes *processes);

/* Call it once the records up to the last read have come. */
void processes_settle_read(struct processes *processes);

/* Says that a thread was sampled, so its process's binaries will be needed. */
void processes_sampled(struct processes *processes, uint32_t pid, uint32_t tid);
/* How much of the stack of the thread that was sampled last may be recorded. */
size_t processes_trim_stack(struct processes *processes, const struct stack_read *stack);

/* Now and then, lets go of binaries that no process has mapped any more. */
void processes_tidy(struct processes *processes, uint64_t now);
/* Ends them all. */
void processes_finish(struct processes *processes);

#endif
