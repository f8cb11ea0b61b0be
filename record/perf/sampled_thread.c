#include "record/perf/sampled_thread.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_DELAY (100 * NS_PER_US)
/*
 * On a busy host, a guest takes some hundred microseconds to get from an interrupt to the reader.
 * One that woke later still may have been starved by other real-time work.
 */
#define LONGEST_INTERRUPT NS_PER_MS
/* As when the timers of two events expire together. */
#define SAME_INSTANT (30 * NS_PER_US)

void sampled_thread_add(struct sampled_thread *sampled, const struct sample *sample,
			uint16_t cpumode, struct reader_wake wake)
{
	const struct sample_id *where = &sample->where;
	const bool is_in_kernel = cpumode == PERF_RECORD_MISC_KERNEL;
	const bool is_held = where->time > wake.ready_at &&
			     (is_in_kernel || wake.woke_at <= where->time + LONGEST_INTERRUPT);
	const bool has_stayed =
		(sampled->is_held && sampled->is_in_kernel && is_held && is_in_kernel) ||
		where->time <= sampled->note.time + SAME_INSTANT;
	if (where->tid != sampled->note.tid || !has_stayed)
		*sampled = (struct sampled_thread){ { where->time - 1, .pid = where->pid,
						      .tid = where->tid },
						    is_held,
						    is_in_kernel,
						    sample->ip };
	sampled->note.other_time = where->time;
}

/* A thread that is real-time itself keeps its CPU. */
static bool was_held(const struct sampled_thread *sampled)
{
	if (!sampled->is_held)
		return false;
	const long policy =
		syscall(SYS_sched_getscheduler, (long)sampled->note.tid) & ~SCHED_RESET_ON_FORK;
	return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
}

bool sampled_thread_stopped_at_once(const struct sampled_thread *sampled,
				    const struct thread_switch *last)
{
	const struct note_record *note = &sampled->note;
	if (!last->is_out || last->time < note->other_time || last->time_before > note->time)
		return false;
	if (last->is_preemption && last->time <= note->time + LONGEST_DELAY)
		return true;
	/* It may have been real-time for a while, as under a lock that lends it a priority. */
	const bool is_in_place = last->is_preemption && last->user_ip == sampled->ip;
	return (sampled->is_in_kernel || is_in_place) && was_held(sampled);
}

uint64_t sampled_thread_deadline(const struct sampled_thread *sampled, struct reader_wake wake)
{
	const bool has_waited = sampled->is_in_kernel && was_held(sampled);
	return (has_waited ? wake.woke_at : sampled->note.time) + LONGEST_DELAY;
}
