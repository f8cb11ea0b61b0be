/*
 * records: the timer sampler's events, and the kernel records that it makes up for the capture.
 * Each bears the time at which it is made.
 */
#ifndef RECORD_TIMER_RECORDS_H
#define RECORD_TIMER_RECORDS_H

#include "record/capture/capture.h"
#include "record/sampler/sampling.h"
#include "record/timer/ptrace/cpu.h"

struct records {
	const char *proc;
	const struct sampling *sampling;
	struct capture *capture;
	struct event_table events;
	struct event *clock;
	struct event *waits; /* NULL without --off-cpu. */
	uint64_t last_time;
	struct buffer built;
	struct buffer stack; /* The last copy that was taken. */
};

/* Whom a record is about. */
struct task_id {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
};

/* False if only perf events can sample what is asked for. */
bool records_can_serve(const struct sampling *sampling);
/* Call records_deinit() whatever the outcome. */
MUST_CHECK struct error *records_init(struct records *records, const char *proc,
				      const struct sampling *sampling, uint64_t period);
void records_deinit(struct records *records);

void records_put_fork(struct records *records, struct task_id task, struct task_id parent);
void records_put_exit(struct records *records, struct task_id task);
void records_put_comm(struct records *records, struct task_id task, const char *name, bool is_exec);
void records_put_mapping(struct records *records, struct task_id task, struct mmap_record mmap);
void records_put_switch(struct records *records, struct task_id task, uint16_t misc);

/* Copies as much as was asked for, which may be nothing, for the next of the two calls below. */
struct span records_copy_stack(struct records *records, uint32_t tid, uint64_t sp);
/* Without `registers`, all that is known is the `cpumode`. */
void records_put_sample(struct records *records, struct task_id task, uint16_t cpumode,
			const struct registers *registers, uint64_t weight);
void records_put_wait_stack(struct records *records, struct task_id task, uint64_t sp, uint64_t ip);

#endif
