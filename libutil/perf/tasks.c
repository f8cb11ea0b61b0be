#include "libutil/perf/tasks.h"

void tasks_init(struct tasks *tasks, const struct task_hooks *hooks, void *context)
{
	*tasks = (struct tasks){ .context = context };
	if (hooks)
		tasks->hooks = *hooks;
	table_init(&tasks->threads, sizeof(struct thread *));
	table_init(&tasks->processes, sizeof(struct process *));
}

static void end_process(struct tasks *tasks, struct process *process)
{
	if (!process || process->has_ended)
		return;
	process->has_ended = true;
	if (tasks->hooks.ended)
		tasks->hooks.ended(tasks->context, process, tasks->time);
}

static void leave_process(struct tasks *tasks, struct thread *thread)
{
	struct process *process = TAKE(thread->process);
	if (!process)
		return;
	process->live_threads -= !thread->exit_number;
	if (--process->references)
		return;
	end_process(tasks, process);
	if (tasks_find_process(tasks, process->pid) == process)
		table_remove(&tasks->processes, key_number(process->pid));
	range_map_clear(&process->maps);
	free(process);
}

static void thread_destroy(struct tasks *tasks, struct thread *thread)
{
	tasks->recent[thread->tid % TASKS_RECENT] = NULL;
	leave_process(tasks, thread);
	free(thread);
}

void tasks_clear(struct tasks *tasks)
{
	table_clear(&tasks->processes);
	for (uint32_t i = 0; i < tasks->threads.count; i++)
		thread_destroy(tasks, table_pointer_at(&tasks->threads, i));
	table_clear(&tasks->threads);
}

void tasks_deinit(struct tasks *tasks)
{
	tasks_clear(tasks);
	table_deinit(&tasks->threads);
	table_deinit(&tasks->processes);
}

/* It takes the pid over; an earlier process lasts as long as its threads do. */
static struct process *new_process(struct tasks *tasks, uint32_t pid)
{
	end_process(tasks, tasks_find_process(tasks, pid));
	struct process *process = must_calloc(1, sizeof(*process) + tasks->hooks.data_size);
	process->pid = pid;
	table_set_pointer(&tasks->processes, key_number(pid), process);
	return process;
}

static struct process *process_of(struct tasks *tasks, uint32_t pid)
{
	struct process *process = tasks_find_process(tasks, pid);
	return process ? process : new_process(tasks, pid);
}

/* Makes `tid` a live thread of `process`, with no name yet. */
static struct thread *start_thread(struct tasks *tasks, struct process *process, uint32_t tid)
{
	struct thread *thread = tasks_find_thread(tasks, tid);
	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		table_set_pointer(&tasks->threads, key_number(tid), thread);
	}
	process->references++;
	process->live_threads++;
	process->has_ended = false;
	leave_process(tasks, thread);
	*thread = (struct thread){ .tid = tid, .process = process };
	return thread;
}

struct thread *tasks_seek_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = tasks_find_thread(tasks, tid);
	if (thread && thread->process->pid == pid)
		return thread;
	return start_thread(tasks, process_of(tasks, pid), tid);
}

struct thread *tasks_fork(struct tasks *tasks, const struct task_record *fork)
{
	char comm[COMM_SIZE] = "";
	const struct thread *parent = tasks_find_thread(tasks, fork->parent_tid);
	if (parent && parent->process->pid == fork->parent_pid)
		memcpy(comm, parent->comm, sizeof(comm));

	struct process *process;
	if (fork->pid == fork->parent_pid || fork->pid != fork->tid) {
		process = process_of(tasks, fork->pid);
	} else {
		struct process *from = tasks_find_process(tasks, fork->parent_pid);
		process = new_process(tasks, fork->pid);
		if (from && !fork->is_synthetic)
			range_map_copy(&process->maps, &from->maps);
		if (tasks->hooks.forked && !fork->is_synthetic)
			tasks->hooks.forked(tasks->context, process, from, tasks->time);
	}
	struct thread *thread = start_thread(tasks, process, fork->tid);
	memcpy(thread->comm, comm, sizeof(comm));
	return thread;
}

static struct thread *exec(struct tasks *tasks, const struct comm_record *comm)
{
	struct process *before = tasks_find_process(tasks, comm->pid);
	struct process *process = new_process(tasks, comm->pid);
	if (tasks->hooks.execed)
		tasks->hooks.execed(tasks->context, process, before, tasks->time);
	return start_thread(tasks, process, comm->tid);
}

struct thread *tasks_comm(struct tasks *tasks, const struct comm_record *comm)
{
	struct thread *thread =
		comm->is_exec ? exec(tasks, comm) : tasks_thread(tasks, comm->pid, comm->tid);
	memset(thread->comm, 0, sizeof(thread->comm));
	memcpy(thread->comm, comm->name, strnlen(comm->name, sizeof(thread->comm) - 1));
	thread->tag = 0;
	return thread;
}

void tasks_exit(struct tasks *tasks, const struct task_record *exit)
{
	struct thread *thread = tasks_find_thread(tasks, exit->tid);
	if (!thread || thread->exit_number)
		return;
	thread->exit_number = ++tasks->exit_count;
	thread->exited_at = tasks->time;
	if (!--thread->process->live_threads)
		end_process(tasks, thread->process);

	uint32_t *slot = &tasks->exited[tasks->exit_count % TASKS_EXITED_KEPT];
	struct thread *oldest = tasks_find_thread(tasks, *slot);
	*slot = exit->tid;
	if (oldest && oldest->exit_number &&
	    oldest->exit_number + TASKS_EXITED_KEPT == tasks->exit_count) {
		table_remove(&tasks->threads, key_number(oldest->tid));
		thread_destroy(tasks, oldest);
	}
}

struct process *tasks_map(struct tasks *tasks, const struct mmap_record *mmap, void *owner,
			  uint64_t value)
{
	struct process *process = tasks_thread(tasks, mmap->pid, mmap->tid)->process;
	range_map_insert(
		&process->maps,
		(struct range){ mmap->start, range_end(mmap->start, mmap->length), owner, value });
	return process;
}

bool tasks_apply(struct tasks *tasks, struct span record, uint64_t time)
{
	struct comm_record comm;
	struct task_record task;
	const uint32_t type = record_header(record.data).type;
	tasks->time = time;
	switch (type) {
	case PERF_RECORD_COMM:
		if (!comm_record_parse(record, &comm))
			return false;
		if (!tasks->open_gaps)
			tasks_comm(tasks, &comm);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (!task_record_parse(record, &task))
			return false;
		if (type == PERF_RECORD_FORK)
			tasks_fork(tasks, &task);
		else
			tasks_exit(tasks, &task);
		return true;
	case NOTE_GAP_BEGIN:
		tasks->open_gaps++;
		tasks->gap_count++;
		tasks_clear(tasks);
		return true;
	case NOTE_GAP_END:
		tasks->open_gaps -= tasks->open_gaps > 0;
		tasks_clear(tasks);
		return true;
	default:
		return true;
	}
}
