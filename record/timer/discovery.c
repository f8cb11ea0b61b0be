#include "record/timer/discovery.h"

#include <fcntl.h>
#include <unistd.h>

#include "libutil/os/io.h"

/* Past so many new ids, a sweep is cheaper. */
#define MOST_AT_ONCE 1024

static const char *proc_of(const struct discovery *discovery)
{
	return discovery->target->system->proc;
}

/* The last field of /proc/loadavg. */
static uint32_t read_last_id(const struct discovery *discovery)
{
	char text[128] = "";
	const char *field = pread(discovery->loadavg_fd, text, sizeof(text) - 1, 0) > 0 ?
				    strrchr(text, ' ') :
				    NULL;
	return field ? (uint32_t)strtoul(field, NULL, 10) : 0;
}

/* Lists the processes that have come since the last call. */
static void list_new_processes(struct discovery *discovery, struct id_list *new)
{
	CLEANUP(id_list_deinit) struct id_list all = { 0 };
	proc_list(&all, "%s", proc_of(discovery));
	VECTOR_FOR_EACH (pid, &all.ids) {
		if (!table_find(&discovery->swept, key_number(*pid)))
			VECTOR_PUSH(&new->ids, *pid);
	}
	table_clear(&discovery->swept);
	VECTOR_FOR_EACH (pid, &all.ids)
		table_intern(&discovery->swept, key_number(*pid));
}

void discovery_init(struct discovery *discovery, const struct target *target,
		    struct followed *followed)
{
	CLEANUP(freep) char *path = must_format("%s/loadavg", target->system->proc);
	*discovery = (struct discovery){ .target = target,
					 .followed = followed,
					 .loadavg_fd = open(path, O_RDONLY | O_CLOEXEC) };
	table_init(&discovery->swept, 0);
	CLEANUP(id_list_deinit) struct id_list earlier = { 0 };
	list_new_processes(discovery, &earlier);
}

void discovery_deinit(struct discovery *discovery)
{
	if (!discovery->target)
		return;
	closep(&discovery->loadavg_fd);
	id_list_deinit(&discovery->unborn);
	table_deinit(&discovery->swept);
}

static bool is_whole(const struct discovery *discovery, uint32_t pid)
{
	const struct followed_process *process = followed_process(discovery->followed, pid);
	return process && process->is_whole;
}

static bool wants_child_of(const struct discovery *discovery, uint32_t parent)
{
	const struct target *target = discovery->target;
	return !target->settings->no_inherit &&
	       (is_whole(discovery, parent) ||
		(target->command.adopts_orphans && parent == (uint32_t)getpid()));
}

/* Returns false if there is no such task. */
static bool consider(struct discovery *discovery, uint32_t tid)
{
	struct proc_status status;
	if (!proc_read_status(proc_of(discovery), tid, 0, &status))
		return false;
	if (status.pid == tid ? wants_child_of(discovery, status.parent) :
				is_whole(discovery, status.pid))
		followed_add_new(discovery->followed, status.pid, tid, status.parent,
				 discovery->polled_at);
	return true;
}

static void add_threads(struct discovery *discovery, uint32_t pid)
{
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	proc_list(&threads, "%s/%u/task", proc_of(discovery), pid);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		struct followed_thread *thread = followed_add_old(discovery->followed, pid, *tid);
		if (thread)
			thread->process->is_whole = true;
	}
}

/* Once ids have wrapped around, a child may come before its parent. */
static void sweep_processes(struct discovery *discovery)
{
	CLEANUP(id_list_deinit) struct id_list new = { 0 };
	list_new_processes(discovery, &new);
	const struct table *known = &discovery->followed->processes;
	for (uint32_t count = UINT32_MAX; count != known->count;) {
		count = known->count;
		VECTOR_FOR_EACH (pid, &new.ids) {
			struct proc_stat stat;
			if (!is_whole(discovery, *pid) &&
			    proc_read_stat(proc_of(discovery), *pid, &stat) &&
			    wants_child_of(discovery, stat.parent) && !proc_has_exited(&stat))
				add_threads(discovery, *pid);
		}
	}
}

void discovery_sweep(struct discovery *discovery)
{
	sweep_processes(discovery);
	const struct table *known = &discovery->followed->processes;
	for (uint32_t i = 0; i < known->count; i++) {
		const struct followed_process *process = table_pointer_at(known, i);
		struct proc_stat stat;
		if (process->is_whole && proc_read_stat(proc_of(discovery), process->pid, &stat) &&
		    stat.thread_count != process->thread_count)
			add_threads(discovery, process->pid);
	}
}

void discovery_start(struct discovery *discovery)
{
	const struct target *target = discovery->target;
	discovery->last_id = read_last_id(discovery);
	discovery->polled_at = monotonic_ns();
	if (target->settings->kind == TARGET_COMMAND)
		add_threads(discovery, (uint32_t)target->command.pid);
	VECTOR_FOR_EACH (task, &target->running.targets) {
		if (task->tid)
			followed_add_old(discovery->followed, task->pid, task->tid);
		else
			add_threads(discovery, task->pid);
	}
	if (target->settings->kind != TARGET_COMMAND || target->command.is_released)
		sweep_processes(discovery);
}

void discovery_poll(struct discovery *discovery, uint64_t now)
{
	VECTOR_FOR_EACH (tid, &discovery->unborn.ids)
		consider(discovery, *tid);
	discovery->unborn.ids.count = 0;
	const uint32_t last_id = read_last_id(discovery);
	if (last_id - discovery->last_id > MOST_AT_ONCE) {
		discovery_sweep(discovery);
		discovery->last_id = last_id;
	}
	while (discovery->last_id != last_id) {
		if (!consider(discovery, ++discovery->last_id))
			VECTOR_PUSH(&discovery->unborn.ids, discovery->last_id);
	}
	discovery->polled_at = now;
}
