#include <unistd.h>

#include "libutil/text.h"
#include "record/proc.h"
#include "record/refusal.h"
#include "record/session.h"

/* Only a machine that loses mapping records without end needs longer. */
#define READING_TIME (30 * NS_PER_S)
#define EXPECTED_FILES 1024
#define RAISED_NICE (-10)

static void put_chosen_cpus(struct buffer *text, const struct number_list *cpus)
{
	VECTOR_FOR_EACH (range, &cpus->ranges) {
		buffer_printf(text, "%s%u", range == cpus->ranges.items ? ", on CPU " : ",",
			      range->first);
		if (range->last != range->first)
			buffer_printf(text, "-%u", range->last);
	}
}

static char *describe_target(const struct session *session)
{
	const struct options *options = session->options;
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	if (options->cgroup)
		buffer_printf(&text, "cgroup %s", options->cgroup);
	else if (options->target == TARGET_SYSTEM)
		buffer_put_text(&text, "the whole system");
	VECTOR_FOR_EACH (target, &session->attach.targets) {
		const uint32_t id = target->tid ? target->tid : target->pid;
		char comm[COMM_SIZE] = "";
		proc_read_comm(session->machine->proc, target->pid, id, comm);
		buffer_printf(&text, "%s%s (%s %u)", text.size ? ", " : "", comm,
			      target->tid ? "tid" : "pid", id);
	}
	for (size_t i = 0; options->target == TARGET_COMMAND && options->command[i]; i++) {
		buffer_put_text(&text, i ? " " : "");
		text_put_shell_word(&text, options->command[i]);
	}
	put_chosen_cpus(&text, &options->cpus);
	return must_strdup(buffer_text(&text));
}

static struct error *describe_run(struct session *session)
{
	struct preamble *preamble = &session->preamble;
	preamble->events = &session->plan.events;
	machine_describe(session->machine, &preamble->host);
	preamble->host.version = must_strdup(PACKAGE_VERSION);
	preamble->host.target = describe_target(session);
	preamble->host.target_kind = session->options->target;
	for (char *const *word = session->options->arguments; *word; word++)
		VECTOR_PUSH(&preamble->host.arguments, must_strdup(*word));
	return event_specs_tracing_data(&session->plan.specs, session->machine->sys,
					&preamble->tracing);
}

static size_t descriptors_needed(const struct session *session)
{
	return counters_descriptors(&session->plan, MAX(session->attach.thread_count, 1));
}

/* All that can be refused without starting anything. */
static struct error *check_request(struct session *session)
{
	const struct options *options = session->options;
	TRY(machine_check_view(session->machine));
	TRY(attach_find(&session->attach, session->machine, options));
	if (options->cgroup)
		TRY(cgroup_open(&session->cgroup, session->machine, options->cgroup));
	TRY(plan_init(&session->plan, session->machine, options));
	if (descriptors_needed(session) > rlimits_descriptors(&session->limits))
		return refusal_of_descriptors(descriptors_needed(session));
	return NULL;
}

static struct error *fork_command(struct session *session)
{
	struct command *command = &session->command;
	TRY(command_fork(command, session->options->command, &session->limits,
			 output_takes_stdout(&session->output)));
	if (session->options->target != TARGET_COMMAND)
		return NULL;
	command_trace(command);
	TRY(command_check_privileges(command, session->machine));
	/* It will wait for us after its exec, which can overlap with the rest of our work. */
	if (command->is_traced)
		command_exec(command);
	return NULL;
}

static struct error *create_drain(struct session *session)
{
	TRY(rings_init(&session->rings, &session->plan));
	TRY(plan_list_events(&session->plan));
	counters_init(&session->counters, &session->plan, &session->rings);
	const size_t needed = descriptors_needed(session);
	rlimits_grow_descriptor_table(&session->limits, needed + EXPECTED_FILES);
	session->writer = writer_create(session->options, session->machine->proc,
					session->machine->cpus.count);
	/* The other half is for JIT maps, new threads and files on their way to the stream. */
	const size_t for_files = (rlimits_descriptors(&session->limits) - needed) / 2;
	session->drain = drain_create(&session->counters, &session->rings, session->writer,
				      signals_fd(), for_files);
	drain_put_kernel(session->drain);
	return NULL;
}

static struct error *open_on_command(struct session *session)
{
	struct command *command = &session->command;
	if (command->is_traced) {
		TRY(command_await_exec(command));
		tracker_add_unread(&session->drain->tracker, (uint32_t)command->pid);
	}
	const bool from_exec = !command->is_traced && !session->options->delay;
	return counters_open(&session->counters, (struct counter_target){ .id = command->pid },
			     COUNT_ALL | (from_exec ? COUNT_FROM_EXEC : 0));
}

static struct error *open_on_system(struct session *session)
{
	const struct cgroup *cgroup = &session->cgroup;
	TRY(counters_open(&session->counters, TARGET_ALL,
			  cgroup->folder ? COUNT_SIDEBAND : COUNT_ALL));
	if (cgroup->folder)
		TRY(counters_open(&session->counters, (struct counter_target){ cgroup->fd, true },
				  COUNT_SAMPLES));
	drain_add_all_processes(session->drain);
	return NULL;
}

static struct error *open_counters(struct session *session)
{
	if (session->options->target == TARGET_COMMAND)
		return open_on_command(session);
	if (session->options->target == TARGET_SYSTEM)
		return open_on_system(session);
	session->counters.expected_targets = session->attach.thread_count;
	return attach_open(&session->attach, session->drain);
}

static bool is_sampled(const struct session *session, const struct table *in_cgroup,
		       const struct thread *thread)
{
	const struct options *options = session->options;
	const uint32_t pid = thread->process->pid;
	if (session->cgroup.folder)
		return table_find(in_cgroup, key_number(thread->tid));
	if (options->target == TARGET_SYSTEM ||
	    (!options->tids.ranges.count && !options->no_inherit))
		return true;
	return options->target == TARGET_COMMAND ?
		       pid == (uint32_t)session->command.pid :
		       attach_samples(&session->attach, pid, thread->tid);
}

void session_survey_waits(struct session *session)
{
	CLEANUP(table_deinit) struct table in_cgroup;
	CLEANUP(table_deinit) struct table threads;
	table_init(&in_cgroup, 0);
	table_init(&threads, 0);
	if (session->cgroup.folder)
		cgroup_list_threads(&session->cgroup, &in_cgroup);
	const struct table *all = &session->drain->tracker.tasks.threads;
	for (uint32_t i = 0; i < all->count; i++) {
		const struct thread *thread = table_pointer_at(all, i);
		if (!thread->exit_number && is_sampled(session, &in_cgroup, thread))
			table_add(&threads, key_pair(thread->process->pid, thread->tid));
	}
	waits_survey(&session->drain->waits, &threads);
}

struct error *session_start_sampling(struct session *session)
{
	const uint64_t time = monotonic_ns();
	session->is_sampling = true;
	TRY(counters_start(&session->counters));
	/* A command that we still hold is not waiting for anything of its own. */
	const bool is_held =
		session->options->target == TARGET_COMMAND && !session->command.is_released;
	if (!session->options->off_cpu || is_held)
		return NULL;
	session->drain->waits.unknown_since = time;
	session_survey_waits(session);
	return NULL;
}

static struct error *start_run(struct session *session)
{
	const struct options *options = session->options;
	struct command *command = &session->command;
	struct host *host = &session->preamble.host;
	host->start_time = monotonic_ns() + options->delay;
	host->wall_time = machine_wall_time(host->start_time);
	if (!options->delay && options->target == TARGET_COMMAND && !command->is_traced) {
		session->is_sampling = true;
		if (options->off_cpu)
			waits_start_running(&session->drain->waits, (uint32_t)command->pid,
					    host->start_time);
	} else if (!options->delay) {
		TRY(session_start_sampling(session));
	}
	if (command->pid && !command->is_traced) {
		command_exec(command);
		TRY(command_await_exec(command));
	}
	if (!options->keep_last)
		TRY(output_publish(&session->output));
	TRY(writer_start(session->writer, session->output.fd, session->output.name,
			 &session->preamble));
	if (command->pid)
		command_release(command);
	return NULL;
}

struct error *session_set_up(struct session *session)
{
	rlimits_raise(&session->limits);
	TRY(check_request(session));
	TRY(output_open(&session->output, session->options));
	TRY(signals_catch());
	if (session->options->command)
		TRY(fork_command(session));
	/* If we may, so that a target with many busy threads does not starve us. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, RAISED_NICE);
	TRY(describe_run(session));
	TRY(create_drain(session));
	TRY(open_counters(session));
	session->drain->tracker.hears_all_since = monotonic_ns();
	drain_read_processes(session->drain, monotonic_ns() + READING_TIME);
	return start_run(session);
}

void session_deinit(struct session *session)
{
	command_deinit(&session->command);
	output_deinit(&session->output);
	drain_destroy(session->drain);
	writer_destroy(session->writer);
	counters_deinit(&session->counters);
	rings_deinit(&session->rings);
	host_deinit(&session->preamble.host);
	buffer_deinit(&session->preamble.tracing);
	plan_deinit(&session->plan);
	cgroup_deinit(&session->cgroup);
	attach_deinit(&session->attach);
}
