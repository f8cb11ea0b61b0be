#include "record/attach.h"

#include <errno.h>

#include "libutil/log.h"
#include "record/proc.h"

#define MAX_SCANS 100

/* A thread that has counters, and so hands them on to the threads that it starts. */
struct cover {
	uint64_t since;
	/* It may have been halfway through a fork when we opened them. */
	bool next_fork_is_unsure;
};

struct scan {
	const struct attach *attach;
	struct drain *drain;
	struct table covered;
	bool found_any;
};

static bool is_over(const struct proc_stat *stat, const struct attached *target)
{
	return proc_has_exited(stat) && (target->tid || stat->thread_count <= 1);
}

static struct error *add_target(struct attach *attach, uint32_t id, bool is_thread)
{
	const char *proc = attach->machine->proc;
	const char *kind = is_thread ? "thread" : "process";
	struct proc_status status;
	struct proc_stat stat;
	if (!proc_read_status(proc, id, 0, &status) ||
	    !proc_read_stat(proc, is_thread ? id : status.pid, &stat))
		return error_advise(error_new("there is no %s %u", kind, id),
				    "ps -eL lists the processes and threads that we can see");
	const struct attached target = { status.pid, is_thread ? id : 0, stat.start_ticks };
	if (is_over(&stat, &target))
		return error_new("%s %u has already exited", kind, id);
	if (!is_thread && status.pid != id)
		log_note("%u is a thread, so its process %u is recorded; -t takes one thread", id,
			 status.pid);
	bool is_known = false;
	VECTOR_FOR_EACH (earlier, &attach->targets)
		is_known |= earlier->pid == target.pid;
	attach->thread_count += is_known ? 0 : stat.thread_count;
	VECTOR_PUSH(&attach->targets, target);
	return NULL;
}

/* The targets that are not there. */
struct missing {
	struct error *first;
	size_t count;
};

static void add_targets(struct attach *attach, const struct number_list *ids, bool are_threads,
			struct missing *missing)
{
	VECTOR_FOR_EACH (range, &ids->ranges) {
		for (uint32_t id = range->first; id <= range->last; id++) {
			struct error *err = add_target(attach, id, are_threads);
			missing->count += err != NULL;
			missing->first = error_first(missing->first, err);
		}
	}
}

struct error *attach_find(struct attach *attach, const struct machine *machine,
			  const struct options *options)
{
	*attach = (struct attach){ .machine = machine };
	struct missing missing = { 0 };
	add_targets(attach, &options->pids, false, &missing);
	add_targets(attach, &options->tids, true, &missing);
	if (!missing.count || !attach->targets.count)
		return missing.first;
	/* A list from pgrep may hold zombies, and processes that have ended since. */
	log_note("leaving out %zu of %zu targets: %s%s", missing.count,
		 missing.count + attach->targets.count, missing.first->message,
		 missing.count > 1 ? ", for one" : "");
	error_destroy(missing.first);
	return NULL;
}

void attach_deinit(struct attach *attach)
{
	VECTOR_FREE(&attach->targets);
}

bool attach_samples(const struct attach *attach, uint32_t pid, uint32_t tid)
{
	VECTOR_FOR_EACH (target, &attach->targets) {
		if (target->pid == pid && (!target->tid || target->tid == tid))
			return true;
	}
	return false;
}

/* Without this, we would chase the threads of a process that never stops starting them. */
static void note_fork(void *context, const struct task_record *fork, uint64_t time)
{
	struct scan *scan = context;
	struct cover *parent = table_find(&scan->covered, key_number(fork->parent_tid));
	if (!parent || time <= parent->since)
		return;
	const bool is_sure = !parent->next_fork_is_unsure;
	parent->next_fork_is_unsure = false;
	if (is_sure && scan->drain->plan->sources.items[0].attr.inherit)
		table_intern(&scan->covered, key_number(fork->tid));
}

static struct error *cover_thread(struct scan *scan, uint32_t pid, uint32_t tid)
{
	struct counters *counters = scan->drain->counters;
	const bool is_sampled = attach_samples(scan->attach, pid, tid);
	CLEANUP(error_destroyp) struct error *err =
		counters_open(counters, (struct counter_target){ .id = (int)tid },
			      is_sampled ? COUNT_ALL : COUNT_SIDEBAND);
	if (err && err->errnum != ESRCH)
		return TAKE(err);
	scan->found_any |= is_sampled && !err;
	*(struct cover *)table_ensure(&scan->covered, key_number(tid)) =
		(struct cover){ .since = err ? UINT64_MAX : monotonic_ns(),
				.next_fork_is_unsure = true };
	return NULL;
}

/* Counts the threads that turned out to have no counters yet. */
static struct error *scan_process(struct scan *scan, uint32_t pid, size_t *uncovered)
{
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	proc_list(&threads, "%s/%u/task", scan->attach->machine->proc, pid);
	struct counters *counters = scan->drain->counters;
	counters->expected_targets = MAX(counters->expected_targets, threads.ids.count);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (table_find(&scan->covered, key_number(*tid)))
			continue;
		drain_step(scan->drain);
		if (table_find(&scan->covered, key_number(*tid)))
			continue;
		TRY(cover_thread(scan, pid, *tid));
		++*uncovered;
	}
	return NULL;
}

static struct error *scan_until_covered(struct scan *scan)
{
	size_t uncovered = 1;
	for (unsigned round = 0; uncovered && round < MAX_SCANS; round++) {
		uncovered = 0;
		VECTOR_FOR_EACH (target, &scan->attach->targets)
			TRY(scan_process(scan, target->pid, &uncovered));
	}
	log_detail("attached to %u threads; the others inherit their counters",
		   scan->drain->counters->target_count);
	if (uncovered)
		log_note("threads come and go too fast to be sure that all are recorded");
	return scan->found_any ? NULL : error_new("the target exited while we were attaching");
}

struct error *attach_open(const struct attach *attach, struct drain *drain)
{
	struct scan scan = { .attach = attach, .drain = drain };
	table_init(&scan.covered, sizeof(struct cover));
	drain->on_fork = note_fork;
	drain->context = &scan;
	struct error *err = scan_until_covered(&scan);
	drain->on_fork = NULL;
	drain->context = NULL;
	table_deinit(&scan.covered);
	VECTOR_FOR_EACH (target, &attach->targets)
		tracker_add_unread(&drain->tracker, target->pid);
	return err;
}

bool attach_has_ended(struct attach *attach)
{
	for (; attach->ended_count < attach->targets.count; attach->ended_count++) {
		const struct attached *target = &attach->targets.items[attach->ended_count];
		struct proc_stat stat;
		if (proc_read_stat(attach->machine->proc, target->tid ? target->tid : target->pid,
				   &stat) &&
		    stat.start_ticks == target->start_ticks && !is_over(&stat, target))
			return false;
	}
	return true;
}
