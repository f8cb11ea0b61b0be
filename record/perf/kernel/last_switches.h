/*
 * last_switches: the latest context switch of each thread that we were asked to follow, on any CPU.
 * Each has a ring of one page, which the kernel writes over. Safe from any thread.
 */
#ifndef RECORD_PERF_KERNEL_LAST_SWITCHES_H
#define RECORD_PERF_KERNEL_LAST_SWITCHES_H

#include <pthread.h>

#include "libutil/table.h"
#include "record/perf/kernel/perf_kernel.h"

struct last_switches {
	const struct perf_kernel *kernel;
	bool has_addresses;
	pthread_mutex_t lock;
	struct table threads;
	uint64_t tidied_at;
};

struct thread_switch {
	uint64_t time;
	uint64_t time_before; /* Of the switch before it, or 0. */
	bool is_out;
	bool is_preemption;
	uint64_t user_ip; /* Where a thread that is out will resume its program, or 0. */
};

/* `user_ip` takes the right to sample the kernel. */
void last_switches_init(struct last_switches *switches, const struct perf_kernel *kernel,
			bool may_sample_kernel);
void last_switches_deinit(struct last_switches *switches);

/* It may fail, as for lack of locked memory, and is then not tried again for a while. */
void last_switches_follow(struct last_switches *switches, uint32_t tid);
/* False if none is known. */
bool last_switches_get(struct last_switches *switches, uint32_t tid, struct thread_switch *out);
/* Now and then, lets go of the threads that nobody has asked about. */
void last_switches_tidy(struct last_switches *switches, uint64_t now);

#endif
