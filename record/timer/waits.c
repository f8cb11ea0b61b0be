#include "record/timer/waits.h"

/* More than the lag of a running thread's CPU time. */
#define MOST_EXCESS ((int64_t)(12 * NS_PER_MS))

void waits_book(struct followed_thread *thread, uint64_t used, uint64_t elapsed)
{
	thread->told_excess +=
		(thread->told == TOLD_RUNNING ? (int64_t)elapsed : 0) - (int64_t)used;
}

/* On a full machine, late ticks find a thread ready more often than it is. Its CPU time knows. */
static enum told_state awake_state(const struct followed_thread *thread, bool seems_to_run)
{
	return thread->told_excess < (seems_to_run ? MOST_EXCESS : -MOST_EXCESS) ? TOLD_RUNNING :
										   TOLD_READY;
}

static void tell(struct records *records, struct followed_thread *thread, enum told_state state)
{
	const bool is_out = thread->told == TOLD_READY || thread->told == TOLD_BLOCKED;
	if (state == thread->told && state != TOLD_BLOCKED)
		return;
	if (is_out || thread->told == TOLD_NOTHING)
		records_put_switch(records, thread->id, 0);
	if (state != TOLD_RUNNING)
		records_put_switch(
			records, thread->id,
			PERF_RECORD_MISC_SWITCH_OUT |
				(state == TOLD_READY ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0));
	thread->told = state;
}

static void put_stack(struct followed *followed, struct followed_thread *thread,
		      const struct registers *in_call)
{
	struct records *records = followed->records;
	uint64_t sp = in_call ? in_call->sp : 0, ip = in_call ? in_call->ip : 0;
	if (!in_call && !proc_read_blocked_at(records->proc, thread->id.tid, &sp, &ip))
		return;
	followed_prepare_stack(followed, thread, sp, ip);
	const struct span python =
		capture_read_blocked(records->capture, thread->id.pid, thread->id.tid);
	/* If it has run meanwhile, the copy may be of another wait, or of none. */
	if (activity_has_run(&thread->activity, followed->scheduler))
		return;
	capture_python_note(records->capture, python);
	records_put_wait_stack(records, thread->id, sp, ip);
}

void waits_observe(struct followed *followed, struct followed_thread *thread,
		   enum presence presence, const struct registers *in_call)
{
	struct records *records = followed->records;
	if (presence == THREAD_UNCHANGED && thread->told >= TOLD_READY)
		return;
	struct proc_stat stat;
	/* One that has gone has run to its exit, which ends its last wait. */
	if (presence == THREAD_GONE) {
		tell(records, thread, TOLD_RUNNING);
	} else if (presence_is_running(presence)) {
		tell(records, thread, awake_state(thread, true));
		/* It may have blocked since, and must then not stay ready for good. */
		thread->activity.may_be_running = true;
	} else if (proc_read_stat(records->proc, thread->id.tid, &stat)) {
		followed_update(followed, thread, &stat);
		if (proc_has_exited(&stat)) {
			tell(records, thread, TOLD_RUNNING);
			records_put_exit(records, thread->id);
			return;
		}
		/* A stop for us is no wait of the program's. */
		const bool is_blocked = stat.state != 'R' && stat.state != 't';
		tell(records, thread, is_blocked ? TOLD_BLOCKED : awake_state(thread, false));
		thread->activity.may_be_running |= stat.state == 't';
		if (is_blocked && records->sampling->call_graph != CALL_GRAPH_NONE)
			put_stack(followed, thread, in_call);
	}
}
