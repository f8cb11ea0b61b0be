#include "record/target/running.h"

#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/os/proc.h"

static bool is_over(const struct proc_stat *stat, const struct running_task *target)
{
	return proc_has_exited(stat) && (target->tid || stat->thread_count <= 1);
}

/* While another thread execs, one read may find the main thread that it is replacing. */
static bool read_target(const char *proc, const struct running_task *target, struct proc_stat *stat)
{
	const uint32_t id = target->tid ? target->tid : target->pid;
	return (proc_read_stat(proc, id, stat) && !is_over(stat, target)) ||
	       proc_read_stat(proc, id, stat);
}

static struct error *add_target(struct running *running, uint32_t id, bool is_thread)
{
	const char *proc = running->system->proc;
	const char *kind = is_thread ? "thread" : "process";
	struct proc_status status;
	struct proc_stat stat;
	const bool is_there = proc_read_status(proc, id, 0, &status);
	struct running_task target = { is_there ? status.pid : 0, is_thread ? id : 0, 0 };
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
	VECTOR_FOR_EACH (earlier, &running->targets)
		is_known |= earlier->pid == target.pid;
	running->thread_count += is_known ? 0 : stat.thread_count;
	VECTOR_PUSH(&running->targets, target);
	return NULL;
}

/* The targets that are not there. */
struct missing {
	struct error *first;
	size_t count;
};

static void add_targets(struct running *running, const struct number_list *ids, bool are_threads,
			struct missing *missing)
{
	VECTOR_FOR_EACH (range, &ids->ranges) {
		for (uint32_t id = range->first; id <= range->last; id++) {
			struct error *err = add_target(running, id, are_threads);
			missing->count += err != NULL;
			missing->first = error_first(missing->first, err);
		}
	}
}

struct error *running_find(struct running *running, const struct system *system,
			   const struct number_list *pids, const struct number_list *tids)
{
	*running = (struct running){ .system = system };
	struct missing missing = { 0 };
	add_targets(running, pids, false, &missing);
	add_targets(running, tids, true, &missing);
	if (!missing.count || !running->targets.count)
		return missing.first;
	/* A list from pgrep may hold zombies, and processes that have ended since. */
	log_note("leaving out %zu of %zu targets: %s%s", missing.count,
		 missing.count + running->targets.count, missing.first->message,
		 missing.count > 1 ? ", for one" : "");
	error_destroy(missing.first);
	return NULL;
}

static bool is_new_and_live(const struct running *running, uint32_t pid, struct proc_stat *stat)
{
	return pid != (uint32_t)getpid() && !running_includes(running, pid, pid) &&
	       proc_read_stat(running->system->proc, pid, stat) &&
	       !is_over(stat, &(struct running_task){ .pid = pid });
}

/* The kernel's lists of children may skip one while another exits, so all of /proc is read. */
void running_add_descendants(struct running *running)
{
	CLEANUP(id_list_deinit) struct id_list all = { 0 };
	proc_list(&all, "%s", running->system->proc);
	CLEANUP(freep) struct proc_stat *stats = must_calloc(all.ids.count, sizeof(*stats));
	for (size_t i = 0; i < all.ids.count; i++) {
		if (!is_new_and_live(running, all.ids.items[i], &stats[i]))
			stats[i].parent = 0;
	}
	for (size_t next = 0; next < running->targets.count; next++) {
		const struct running_task parent = running->targets.items[next];
		for (size_t i = 0; !parent.tid && i < all.ids.count; i++) {
			if (stats[i].parent != parent.pid)
				continue;
			stats[i].parent = 0;
			VECTOR_PUSH(
				&running->targets,
				(struct running_task){ all.ids.items[i], 0, stats[i].start_ticks });
			running->thread_count += stats[i].thread_count;
			running->descendant_count++;
		}
	}
}

size_t running_count_children(const struct running *running)
{
	size_t count = 0;
	VECTOR_FOR_EACH (target, &running->targets) {
		CLEANUP(freep) char *list =
			target->tid ? NULL :
				      io_read_value("%s/%u/task/%u/children", running->system->proc,
						    target->pid, target->pid);
		for (char *rest = list; rest && *rest;)
			count += is_new_and_live(running,
						 (uint32_t)strtoul(strsep(&rest, " "), NULL, 10),
						 &(struct proc_stat){ 0 });
	}
	return count;
}

void running_deinit(struct running *running)
{
	VECTOR_FREE(&running->targets);
}

bool running_includes(const struct running *running, uint32_t pid, uint32_t tid)
{
	VECTOR_FOR_EACH (target, &running->targets) {
		if (target->pid == pid && (!target->tid || target->tid == tid))
			return true;
	}
	return false;
}

bool running_has_ended(struct running *running)
{
	for (; running->ended_count < running->targets.count; running->ended_count++) {
		const struct running_task *target = &running->targets.items[running->ended_count];
		struct proc_stat stat;
		if (read_target(running->system->proc, target, &stat) &&
		    stat.start_ticks == target->start_ticks && !is_over(&stat, target))
			return false;
	}
	return true;
}
