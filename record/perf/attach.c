#include "record/perf/attach.h"

#include <errno.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/os/proc.h"

#define MAX_SCANS 100

/* A thread that has counters, and so hands them on to the threads that it starts. */
struct cover {
	uint64_t since;
	/* It may have been halfway through a fork when we opened them. */
	bool next_fork_is_unsure;
	bool has_exited;
};

struct scan {
	const struct running *running;
	struct ring_loop *loop;
	struct table covered;
	struct table children; /* Processes born meanwhile, which may lack some CPUs' counters. */
	bool found_any;
};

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
	return is_sure && scan->loop->setup->sources.items[0].attr.inherit;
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
	} else if (task->pid != task->parent_pid &&
		   !scan->loop->setup->sampling->target.no_inherit &&
		   (running_includes(scan->running, task->parent_pid, 0) ||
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
	const bool is_target = running_includes(scan->running, pid, tid);
	CLEANUP(error_destroyp) struct error *err =
		counters_open(scan->loop->counters, (struct counter_target){ .id = (int)tid },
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
	await_forks(scan->running->system->proc, pid);
	proc_list(&threads, "%s/%u/task", scan->running->system->proc, pid);
	struct counters *counters = scan->loop->counters;
	counters->expected_targets = MAX(counters->expected_targets, threads.ids.count);
	ring_loop_step(scan->loop);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (!needs_cover(scan, pid, *tid))
			continue;
		ring_loop_step(scan->loop);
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
		VECTOR_FOR_EACH (target, &scan->running->targets)
			TRY(scan_process(scan, target->pid, &uncovered));
		const uint32_t count = scan->children.count;
		for (uint32_t i = 0; i < count; i++)
			TRY(scan_process(scan, (uint32_t)table_key(&scan->children, i)->low,
					 &uncovered));
		uncovered += scan->children.count - count;
	}
	log_detail("attached to %u threads; the others inherit their counters",
		   scan->loop->counters->target_count);
	if (uncovered)
		log_note("threads come and go too fast to be sure that all are recorded");
	return scan->found_any ? NULL : error_new("the target exited while we were attaching");
}

struct error *attach_open(const struct running *running, struct ring_loop *loop)
{
	struct scan scan = { .running = running, .loop = loop };
	table_init(&scan.covered, sizeof(struct cover));
	table_init(&scan.children, 0);
	loop->on_task = note_task;
	loop->context = &scan;
	struct error *err = scan_until_covered(&scan);
	loop->on_task = NULL;
	loop->context = NULL;
	table_deinit(&scan.covered);
	table_deinit(&scan.children);
	VECTOR_FOR_EACH (target, &running->targets)
		capture_add_unread(loop->capture, target->pid);
	return err;
}
