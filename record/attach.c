#include "record/attach.h"

#include <errno.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/proc.h"

#define MAX_SCANS 100

/* A thread that has counters, and so hands them on to the threads that it starts. */
struct cover {
	uint64_t since;
	/* It may have been halfway through a fork when we opened them. */
	bool next_fork_is_unsure;
	bool has_exited;
};

struct scan {
	const struct attach *attach;
	struct drain *drain;
	struct table covered;
	struct table children; /* Processes born meanwhile, which may lack some CPUs' counters. */
	bool found_any;
};

static bool is_over(const struct proc_stat *stat, const struct attached *target)
{
	return proc_has_exited(stat) && (target->tid || stat->thread_count <= 1);
}

/* While another thread execs, one look may find the main thread that it is replacing. */
static bool read_target(const char *proc, const struct attached *target, struct proc_stat *stat)
{
	const uint32_t id = target->tid ? target->tid : target->pid;
	return (proc_read_stat(proc, id, stat) && !is_over(stat, target)) ||
	       proc_read_stat(proc, id, stat);
}

static struct error *add_target(struct attach *attach, uint32_t id, bool is_thread)
{
	const char *proc = attach->machine->proc;
	const char *kind = is_thread ? "thread" : "process";
	struct proc_status status;
	struct proc_stat stat;
	const bool is_there = proc_read_status(proc, id, 0, &status);
	struct attached target = { is_there ? status.pid : 0, is_thread ? id : 0, 0 };
	if (!is_there || !read_target(proc, &target, &stat))
		return error_advise(error_new("there is no %s %u", kind, id),
				    "ps -eL lists the processes and threads that we can see");
	target.start_ticks = stat.start_ticks;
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

static bool is_child(const struct scan *scan, uint32_t pid)
{
	return table_find(&scan->children, key_number(pid));
}

/* Without this, we would chase the threads of a process that never stops starting them. */
static bool inherits_all(struct scan *scan, const struct task_record *fork, uint64_t time)
{
	struct cover *parent = table_find(&scan->covered, key_number(fork->parent_tid));
	if (!parent || time <= parent->since)
		return false;
	const bool is_sure = !parent->next_fork_is_unsure;
	parent->next_fork_is_unsure = false;
	return is_sure && scan->drain->plan->sources.items[0].attr.inherit;
}

static void note_task(void *context, uint32_t type, const struct task_record *task, uint64_t time)
{
	struct scan *scan = context;
	if (type == PERF_RECORD_EXIT) {
		struct cover *cover = table_find(&scan->covered, key_number(task->tid));
		if (cover)
			cover->has_exited = true;
	} else if (inherits_all(scan, task, time)) {
		table_intern(&scan->covered, key_number(task->tid));
	} else if (task->pid != task->parent_pid && !scan->drain->plan->options->no_inherit &&
		   (attach_samples(scan->attach, task->parent_pid, 0) ||
		    is_child(scan, task->parent_pid))) {
		table_intern(&scan->children, key_number(task->pid));
	}
}

/* A thread that execs takes over the number of the main thread, which exits. */
static bool needs_cover(const struct scan *scan, uint32_t pid, uint32_t tid)
{
	const struct cover *cover = table_find(&scan->covered, key_number(tid));
	return !cover || (cover->has_exited && tid == pid);
}

/* Counts the thread in `*uncovered`, unless it is still gone. */
static struct error *cover_thread(struct scan *scan, uint32_t pid, uint32_t tid, size_t *uncovered)
{
	const bool is_target = attach_samples(scan->attach, pid, tid);
	CLEANUP(error_destroyp) struct error *err =
		counters_open(scan->drain->counters, (struct counter_target){ .id = (int)tid },
			      is_target || is_child(scan, pid) ? COUNT_ALL : COUNT_SIDEBAND);
	/* A child may have gone on to a program that we have no right to. */
	if (err && err->errnum != ESRCH && !is_child(scan, pid))
		return TAKE(err);
	scan->found_any |= is_target && !err;
	struct cover *cover = table_ensure(&scan->covered, key_number(tid));
	*uncovered += !err || !cover->has_exited;
	*cover = (struct cover){ .since = err ? UINT64_MAX : monotonic_ns(),
				 .next_fork_is_unsure = true,
				 .has_exited = err != NULL };
	return NULL;
}

/*
 * A fork copies the counters, then the address space, and only then makes its record. Reading the
 * process's memory waits for that long middle step.
 */
static void await_forks(const char *proc, uint32_t pid)
{
	free(io_read_value("%s/%u/cmdline", proc, pid));
}

/* Counts the threads that turned out to have no counters yet. */
static struct error *scan_process(struct scan *scan, uint32_t pid, size_t *uncovered)
{
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	await_forks(scan->attach->machine->proc, pid);
	proc_list(&threads, "%s/%u/task", scan->attach->machine->proc, pid);
	struct counters *counters = scan->drain->counters;
	counters->expected_targets = MAX(counters->expected_targets, threads.ids.count);
	drain_step(scan->drain);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (!needs_cover(scan, pid, *tid))
			continue;
		drain_step(scan->drain);
		if (needs_cover(scan, pid, *tid))
			TRY(cover_thread(scan, pid, *tid, uncovered));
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
		const uint32_t count = scan->children.count;
		for (uint32_t i = 0; i < count; i++)
			TRY(scan_process(scan, (uint32_t)table_key(&scan->children, i)->low,
					 &uncovered));
		uncovered += scan->children.count - count;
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
	table_init(&scan.children, 0);
	drain->on_task = note_task;
	drain->context = &scan;
	struct error *err = scan_until_covered(&scan);
	drain->on_task = NULL;
	drain->context = NULL;
	table_deinit(&scan.covered);
	table_deinit(&scan.children);
	VECTOR_FOR_EACH (target, &attach->targets)
		tracker_add_unread(&drain->tracker, target->pid);
	return err;
}

bool attach_has_ended(struct attach *attach)
{
	for (; attach->ended_count < attach->targets.count; attach->ended_count++) {
		const struct attached *target = &attach->targets.items[attach->ended_count];
		struct proc_stat stat;
		if (read_target(attach->machine->proc, target, &stat) &&
		    stat.start_ticks == target->start_ticks && !is_over(&stat, target))
			return false;
	}
	return true;
}
