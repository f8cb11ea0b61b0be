#include "libutil/tasks.h"

void tasks_init(struct tasks *tasks, size_t user_data_size)
{
	*tasks = (struct tasks){ .user_data_size = user_data_size };
	table_init(&tasks->threads, sizeof(struct thread *));
	table_init(&tasks->processes, sizeof(struct process *));
}

static void leave_process(struct tasks *tasks, struct thread *thread)
{
	struct process *process = TAKE(thread->process);
	if (!process)
		return;
	process->live_threads -= !thread->exit_number;
	if (--process->references)
		return;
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
	struct process *process = must_calloc(1, sizeof(*process) + tasks->user_data_size);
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
		const struct process *from = tasks_find_process(tasks, fork->parent_pid);
		process = new_process(tasks, fork->pid);
		if (from && !fork->is_synthetic)
			range_map_copy(&process->maps, &from->maps);
	}
	struct thread *thread = start_thread(tasks, process, fork->tid);
	memcpy(thread->comm, comm, sizeof(comm));
	return thread;
}

struct thread *tasks_comm(struct tasks *tasks, const struct comm_record *comm)
{
	struct thread *thread =
		comm->is_exec ? start_thread(tasks, new_process(tasks, comm->pid), comm->tid) :
				tasks_thread(tasks, comm->pid, comm->tid);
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
	thread->process->live_threads--;

	uint32_t *slot = &tasks->exited[tasks->exit_count % TASKS_EXITED_KEPT];
	struct thread *oldest = tasks_find_thread(tasks, *slot);
	*slot = exit->tid;
	if (oldest && oldest->exit_number &&
	    oldest->exit_number + TASKS_EXITED_KEPT == tasks->exit_count) {
		table_remove(&tasks->threads, key_number(oldest->tid));
		thread_destroy(tasks, oldest);
	}
}
