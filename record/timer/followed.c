#include "record/timer/followed.h"

void followed_init(struct followed *followed, struct records *records, struct scheduler *scheduler)
{
	*followed = (struct followed){ .records = records, .scheduler = scheduler };
	table_init(&followed->threads, sizeof(struct followed_thread *));
	table_init(&followed->processes, sizeof(struct followed_process *));
}

static void forget(struct followed *followed, struct followed_thread *thread)
{
	struct followed_process *process = thread->process;
	table_remove(&followed->threads, key_number(thread->id.tid));
	activity_deinit(&thread->activity, followed->scheduler);
	free(thread);
	if (--process->thread_count)
		return;
	table_remove(&followed->processes, key_number(process->pid));
	mappings_deinit(&process->mappings);
	free(process);
}

void followed_deinit(struct followed *followed)
{
	while (followed->threads.count)
		forget(followed, table_pointer_at(&followed->threads, 0));
	table_deinit(&followed->threads);
	table_deinit(&followed->processes);
}

static struct followed_thread *add(struct followed *followed, struct task_id id, uint64_t time)
{
	struct followed_process *process = followed_process(followed, id.pid);
	if (!process) {
		process = must_calloc(1, sizeof(*process));
		process->pid = id.pid;
		table_set_pointer(&followed->processes, key_number(id.pid), process);
	}
	process->thread_count++;
	struct followed_thread *thread = must_calloc(1, sizeof(*thread));
	*thread = (struct followed_thread){
		.id = id, .process = process, .polled_at = time, .ran_at = time
	};
	activity_init(&thread->activity, id.tid);
	table_set_pointer(&followed->threads, key_number(id.tid), thread);
	return thread;
}

struct followed_thread *followed_add_old(struct followed *followed, uint32_t pid, uint32_t tid)
{
	struct followed_thread *thread = followed_thread(followed, tid);
	struct proc_stat stat;
	if (thread || !proc_read_stat(followed->records->proc, tid, &stat))
		return thread;
	if (!followed_process(followed, pid))
		capture_add_unread(followed->records->capture, pid);
	thread = add(followed, (struct task_id){ pid, tid, stat.cpu }, monotonic_ns());
	if (!thread->process->stack_start) {
		thread->process->stack_start = stat.stack_start;
		thread->process->code_start = stat.code_start;
	}
	activity_poll(&thread->activity, followed->scheduler);
	thread->activity.may_be_running = true;
	thread->account.cpu_time = thread->activity.cpu_time;
	return thread;
}

void followed_add_new(struct followed *followed, uint32_t pid, uint32_t tid, uint32_t parent,
		      uint64_t since)
{
	if (followed_thread(followed, tid))
		return;
	struct followed_thread *thread = add(followed, (struct task_id){ pid, tid, 0 }, since);
	thread->process->is_whole = true;
	thread->born_of = pid == tid ? parent : pid;
}

void followed_record_birth(struct followed *followed, struct followed_thread *thread)
{
	const uint32_t from = thread->born_of;
	if (!from)
		return;
	thread->born_of = 0;
	struct followed_thread *parent = followed_thread(followed, from);
	if (parent)
		followed_record_birth(followed, parent);
	struct proc_stat stat = { 0 };
	const bool is_there = proc_read_stat(followed->records->proc, thread->id.tid, &stat);
	const bool is_copy = thread->id.pid == thread->id.tid && stat.has_not_execed;
	/* A child has the code that its parent had generated, of which we may not know yet. */
	if (is_copy && parent)
		mappings_read(&parent->process->mappings, followed->records, parent->id,
			      parent->process->mappings.faults);
	records_put_fork(followed->records, thread->id, (struct task_id){ from, from, stat.cpu });
	/* A program that it has started by now then counts as a change. */
	if (is_copy) {
		thread->process->stack_start = stat.stack_start;
		thread->process->code_start = stat.code_start;
	}
	if (is_there)
		followed_update(followed, thread, &stat);
}

void followed_remove(struct followed *followed, struct followed_thread *thread)
{
	records_put_exit(followed->records, thread->id);
	forget(followed, thread);
}

/* The new program's threads may have been recorded already, as the old one's. */
static void put_exec(struct followed *followed, struct followed_process *process,
		     const struct proc_stat *stat)
{
	process->stack_start = stat->stack_start;
	process->code_start = stat->code_start;
	mappings_deinit(&process->mappings);
	const struct task_id first = { process->pid, process->pid, stat->cpu };
	char comm[COMM_SIZE];
	if (!proc_read_comm(followed->records->proc, first.pid, first.tid, comm))
		memcpy(comm, stat->comm, sizeof(comm));
	records_put_comm(followed->records, first, comm, true);
	for (uint32_t i = 0; i < followed->threads.count; i++) {
		struct followed_thread *thread = table_pointer_at(&followed->threads, i);
		if (thread->process != process)
			continue;
		memcpy(thread->comm, comm, sizeof(comm));
		if (thread->id.tid != process->pid) {
			records_put_fork(followed->records, thread->id, first);
			thread->told = TOLD_NOTHING;
		}
	}
}

void followed_update(struct followed *followed, struct followed_thread *thread,
		     const struct proc_stat *stat)
{
	struct followed_process *process = thread->process;
	thread->id.cpu = stat->cpu;
	/* The code's address is the last thing that an exec sets. Both are 0 during an exit. */
	if (stat->stack_start && stat->code_start &&
	    (stat->stack_start != process->stack_start || stat->code_start != process->code_start))
		put_exec(followed, process, stat);
	if (strcmp(thread->comm, stat->comm) == 0)
		return;
	memcpy(thread->comm, stat->comm, sizeof(thread->comm));
	records_put_comm(followed->records, thread->id, thread->comm, false);
}

void followed_prepare_stack(struct followed *followed, struct followed_thread *thread, uint64_t sp,
			    uint64_t ip)
{
	followed_record_birth(followed, thread);
	struct proc_stat stat = { 0 };
	if (proc_read_group_stat(followed->records->proc, thread->id.tid, &stat))
		followed_update(followed, thread, &stat);
	const struct position position = {
		ip, records_copy_stack(followed->records, thread->id.tid, sp), stat.faults
	};
	mappings_update(&thread->process->mappings, followed->records, thread->id, &position);
}
