/*
 * sampled_thread: the samples of one thread that share a read of its memory, and whether the thread
 * is still as they found it.
 */
#ifndef RECORD_PERF_SAMPLED_THREAD_H
#define RECORD_PERF_SAMPLED_THREAD_H

#include "libutil/perf/records.h"
#include "libutil/perf/sample.h"
#include "record/perf/kernel/last_switches.h"

/* Of the reader on the samples' CPU. */
struct reader_wake {
	uint64_t ready_at; /* Since when any sample was sure to wake it at real-time priority. */
	uint64_t woke_at;
};

/* All zeros is none. */
struct sampled_thread {
	struct note_record note; /* Its times enclose the samples. */
	/*
	 * They woke a real-time reader. However long the kernel then takes, it cannot return to an
	 * ordinary thread's program before it has switched.
	 */
	bool is_held;
	bool is_in_kernel;
	uint64_t ip; /* Of the first. */
};

/* Earlier samples are dropped, unless the thread cannot have run on since them. */
void sampled_thread_add(struct sampled_thread *sampled, const struct sample *sample,
			uint16_t cpumode, struct reader_wake wake);
/* True if its last switch took it off the CPU before it could run on. */
bool sampled_thread_stopped_at_once(const struct sampled_thread *sampled,
				    const struct thread_switch *last);
/* If its switches are not known, the reader must have had the CPU by this time. */
uint64_t sampled_thread_deadline(const struct sampled_thread *sampled, struct reader_wake wake);

#endif
