/*
 * off_cpu: the recorder's part of --off-cpu. It moves switch records to the capture, and reads the
 * stacks of blocked threads that the kernel does not sample for us. No thread is ever stopped.
 */
#ifndef RECORD_PERF_OFF_CPU_H
#define RECORD_PERF_OFF_CPU_H

#include "record/capture/capture.h"
#include "record/perf/double_counters.h"
#include "record/perf/rings.h"

struct off_cpu {
	const char *proc;
	struct rings *rings;
	struct capture *capture;
	struct double_counters *doubles;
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
	struct buffer built;
};

void off_cpu_init(struct off_cpu *off_cpu, const struct event_setup *setup, struct rings *rings,
		  struct capture *capture, struct double_counters *doubles);
void off_cpu_deinit(struct off_cpu *off_cpu);

/* Moves the switch records, and reads the stacks of threads that have newly blocked. */
void off_cpu_move(struct off_cpu *off_cpu);
/* How soon off_cpu_move() should be called again; UINT64_MAX if its rings will say. */
uint64_t off_cpu_interval(const struct off_cpu *off_cpu, uint64_t now);

/*
 * Says what each of the threads (pairs of pid and tid) has been doing from `unknown_since` on,
 * if it has not switched, and clears that time unless more records are lost meanwhile.
 */
void off_cpu_survey(struct off_cpu *off_cpu, const struct table *threads);
/* Says that a process whose counters turned themselves on has been running since `time`. */
void off_cpu_start_running(struct off_cpu *off_cpu, uint32_t pid, uint64_t time);

#endif
