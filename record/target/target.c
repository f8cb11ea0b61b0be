#include "record/target/target.h"

#include "libutil/os/log.h"
#include <fcntl.h>

#include "libutil/os/io.h"
#include "libutil/text.h"
#include "record/os/proc.h"

#define GO_NOTE_WITHIN (8 * KIB)
#define GO_BUILD_ID_NOTE 4

struct error *target_find(struct target *target, const struct target_settings *settings,
			  const struct system *system)
{
	*target = (struct target){ .settings = settings, .system = system };
	TRY(running_find(&target->running, system, &settings->pids, &settings->tids));
	if (settings->tree)
		running_add_descendants(&target->running);
	else if (!settings->no_inherit)
		target->children_left_out = running_count_children(&target->running);
	if (target->children_left_out)
		log_note("leaving out %zu running child process%s; --tree records them too",
			 target->children_left_out, target->children_left_out == 1 ? "" : "es");
	return settings->cgroup ? cgroup_open(&target->cgroup, system, settings->cgroup) : NULL;
}

void target_deinit(struct target *target)
{
	command_deinit(&target->command);
	cgroup_deinit(&target->cgroup);
	running_deinit(&target->running);
}

/* Every linker puts Go's note near the start of the file. Takes `path`, which may be NULL. */
static bool is_go_program(char *path)
{
	static const struct {
		uint32_t type;
		char name[4];
	} note = { GO_BUILD_ID_NOTE, "Go" };
	struct stat status;
	CLEANUP(closep) const int fd = path ? io_open_regular(AT_FDCWD, path, 0, &status) : -1;
	free(path);
	uint8_t head[GO_NOTE_WITHIN];
	size_t got = 0;
	return fd >= 0 && succeeded(io_read_at(fd, "a program", 0, head, sizeof(head), &got)) &&
	       memmem(head, got, &note, sizeof(note));
}

bool target_runs_go(const struct target *target)
{
	VECTOR_FOR_EACH (task, &target->running.targets) {
		if (is_go_program(must_format("%s/%u/exe", target->system->proc, task->pid)))
			return true;
	}
	char *const *command = target->settings->command;
	return command && is_go_program(command_find(command[0]));
}

static void put_chosen_cpus(struct buffer *text, const struct number_list *cpus)
{
	VECTOR_FOR_EACH (range, &cpus->ranges) {
		buffer_printf(text, "%s%u", range == cpus->ranges.items ? ", on CPU " : ",",
			      range->first);
		if (range->last != range->first)
			buffer_printf(text, "-%u", range->last);
	}
}

char *target_describe(const struct target *target)
{
	const struct target_settings *settings = target->settings;
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	if (settings->cgroup)
		buffer_printf(&text, "cgroup %s", settings->cgroup);
	else if (settings->kind == TARGET_SYSTEM)
		buffer_put_text(&text, "the whole system");
	const size_t descendants = target->running.descendant_count;
	for (size_t i = 0; i < target->running.targets.count - descendants; i++) {
		const struct running_task *task = &target->running.targets.items[i];
		const uint32_t id = task->tid ? task->tid : task->pid;
		char comm[COMM_SIZE] = "";
		proc_read_comm(target->system->proc, task->pid, id, comm);
		buffer_printf(&text, "%s%s (%s %u)", text.size ? ", " : "", comm,
			      task->tid ? "tid" : "pid", id);
	}
	if (descendants)
		buffer_printf(&text, " and %zu descendant%s", descendants,
			      text_plural(descendants));
	for (size_t i = 0; settings->kind == TARGET_COMMAND && settings->command[i]; i++) {
		buffer_put_text(&text, i ? " " : "");
		text_put_shell_word(&text, settings->command[i]);
	}
	put_chosen_cpus(&text, &settings->cpus);
	return must_strdup(buffer_text(&text));
}

static bool is_sampled(const struct target *target, const struct table *in_cgroup,
		       const struct thread *thread)
{
	const struct target_settings *settings = target->settings;
	const uint32_t pid = thread->process->pid;
	if (target->cgroup.folder)
		return table_find(in_cgroup, key_number(thread->tid));
	if (settings->kind == TARGET_SYSTEM ||
	    (!settings->tids.ranges.count && !settings->no_inherit))
		return true;
	return settings->kind == TARGET_COMMAND ?
		       pid == (uint32_t)target->command.pid :
		       running_includes(&target->running, pid, thread->tid);
}

void target_list_threads(const struct target *target, const struct tasks *tasks,
			 struct table *threads)
{
	CLEANUP(table_deinit) struct table in_cgroup;
	table_init(&in_cgroup, 0);
	if (target->cgroup.folder)
		cgroup_list_threads(&target->cgroup, &in_cgroup);
	const struct table *all = &tasks->threads;
	for (uint32_t i = 0; i < all->count; i++) {
		const struct thread *thread = table_pointer_at(all, i);
		if (!thread->exit_number && is_sampled(target, &in_cgroup, thread))
			table_add(threads, key_pair(thread->process->pid, thread->tid));
	}
}
