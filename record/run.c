#include "record/run.h"

#include <signal.h>

#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/capture/runtimes/switches.h"
#include "record/history/keep_last.h"
#include "record/output/direct.h"
#include "record/output/watchdog.h"
#include "record/output/writer.h"
#include "record/progress.h"

#define ROUND_INTERVAL (250 * NS_PER_MS)
#define TARGET_CHECK_INTERVAL (2 * NS_PER_MS)
/* Reading kallsyms would double the length of a shorter run. */
#define KERNEL_NAMES_AFTER (100 * NS_PER_MS)
#define EXPECTED_FILES 1024
#define RAISED_NICE (-10)

struct run {
	const struct options *options;
	const struct system *system;
	struct rlimits limits;
	struct sampling sampling;
	struct target target;
	struct sampler *sampler;
	struct capture_settings capture_settings;
	struct capture *capture;
	struct writer *writer;
	struct destination *destination;
	struct output output;
	struct preamble preamble;
	struct progress progress;
	bool is_sampling;
};

enum ending {
	COMMAND_ENDED,
	TIME_IS_UP, /* Or the target is gone, or the user said so: any command is ended too. */
	FAILED,
};

static void run_deinit(struct run *run)
{
	progress_deinit(&run->progress);
	target_deinit(&run->target);
	if (run->writer)
		writer_finish(run->writer);
	capture_destroy(run->capture);
	writer_destroy(run->writer);
	if (run->destination)
		run->destination->destroy(run->destination);
	output_deinit(&run->output);
	if (run->sampler)
		run->sampler->destroy(run->sampler);
	host_deinit(&run->preamble.host);
}

static struct error *create_sampler(struct run *run)
{
	run->sampling = run->options->sampling;
	run->sampling.adds_frame_pointers =
		run->sampling.call_graph == CALL_GRAPH_DWARF && target_runs_go(&run->target);
	const struct sampler_request request = { .sampling = &run->sampling,
						 .system = run->system,
						 .target = &run->target,
						 .descriptor_limit =
							 rlimits_descriptors(&run->limits) };
	return samplers_create(run->options->sampler, &request, &run->sampler);
}

static struct error *fork_command(struct run *run)
{
	struct command *command = &run->target.command;
	if (run->options->capture.jit)
		switches_set();
	TRY(command_fork(command, run->target.settings->command, &run->limits,
			 output_takes_stdout(&run->output)));
	if (run->target.settings->kind != TARGET_COMMAND)
		return NULL;
	command_trace(command);
	TRY(command_check_privileges(command, run->system));
	/* It will wait for us after its exec, which can overlap with the rest of our work. */
	if (command->is_traced)
		command_exec(command);
	return NULL;
}

static void describe_run(struct run *run)
{
	struct host *host = &run->preamble.host;
	run->preamble.events = run->sampler->events;
	run->preamble.tracing = &run->sampler->tracing;
	system_describe(run->system, host);
	host->version = must_strdup(PACKAGE_VERSION);
	host->target = target_describe(&run->target);
	host->sampler = must_strdup(run->sampler->name);
	host->children_left_out = run->target.children_left_out;
	host->target_kind = run->target.settings->kind;
	for (char *const *word = run->options->arguments; *word; word++)
		VECTOR_PUSH(&host->arguments, must_strdup(*word));
}

static void create_capture(struct run *run)
{
	const size_t needed = run->sampler->descriptors;
	rlimits_grow_descriptor_table(&run->limits, needed + EXPECTED_FILES);
	run->writer = writer_create(run->system);
	/* The other half is for JIT maps, new threads and files on their way to the stream. */
	const size_t for_files = (rlimits_descriptors(&run->limits) - needed) / 2;
	run->capture_settings = run->options->capture;
	run->capture_settings.is_read_meanwhile =
		!output_is_file(&run->output) && !run->options->keep_last;
	run->capture_settings.drops_old_rounds = run->options->keep_last;
	run->capture = capture_create(&run->capture_settings, run->system, run->sampler->events,
				      run->writer, for_files);
}

static void ask_runtimes(const struct run *run)
{
	if (run->target.command.pid)
		capture_ask_runtime(run->capture, (uint32_t)run->target.command.pid);
	VECTOR_FOR_EACH (task, &run->target.running.targets)
		capture_ask_runtime(run->capture, task->pid);
}

static struct destination *create_destination(const struct run *run)
{
	const struct output *output = &run->output;
	if (!run->options->keep_last)
		return direct_create(output->fd, output->name, &run->preamble);
	const struct keep_last_settings settings = {
		.length = run->options->keep_last,
		.max_bytes = KEEP_LAST_MAX_BYTES,
		.snapshot_path = output_is_file(output) ? output->name : DEFAULT_OUTPUT,
	};
	return keep_last_create(settings, output->fd, output->name, &run->preamble);
}

static struct error *start_sampling(struct run *run)
{
	run->is_sampling = true;
	return run->sampler->start(run->sampler, run->preamble.host.start_time);
}

static struct error *start(struct run *run)
{
	const struct options *options = run->options;
	struct command *command = &run->target.command;
	struct host *host = &run->preamble.host;
	host->start_time = monotonic_ns() + options->sampling.delay;
	host->wall_time = system_wall_time(host->start_time);
	if (!options->sampling.delay)
		TRY(start_sampling(run));
	run->destination = create_destination(run);
	TRY(writer_start(run->writer, run->destination,
			 options->capture.self_contained ? 0 :
							   host->start_time + KERNEL_NAMES_AFTER));
	if (command->pid && !command->is_traced) {
		command_exec(command);
		TRY(command_await_exec(command));
	}
	/* Last, as it displaces an earlier recording. */
	if (!run->destination->holds_back)
		TRY(output_publish(&run->output));
	capture_flush(run->capture);
	progress_init(&run->progress, run->sampler->events, run->destination, command->pid);
	if (command->pid)
		command_release(command);
	return NULL;
}

/* On success the writer is running. On failure no command has run, and no file has changed. */
static struct error *set_up(struct run *run)
{
	const struct options *options = run->options;
	rlimits_raise(&run->limits);
	TRY(system_check_view(run->system));
	TRY(target_find(&run->target, &options->sampling.target, run->system));
	TRY(create_sampler(run));
	TRY(output_open(&run->output, &options->output));
	TRY(signals_catch());
	if (run->target.settings->command)
		TRY(fork_command(run));
	/* If we may, so that a target with many busy threads does not starve us. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, RAISED_NICE);
	describe_run(run);
	create_capture(run);
	if (options->capture.jit)
		ask_runtimes(run);
	TRY(run->sampler->open(run->sampler, run->capture));
	return start(run);
}

static void take_snapshot(struct run *run)
{
	capture_catch_up(run->capture);
	run->sampler->poll(run->sampler);
	run->sampler->end_round(run->sampler, true);
	capture_snapshot(run->capture);
}

/* Returns true if a signal asks us to stop. */
static bool handle_signals(struct run *run, bool is_recording)
{
	struct command *command = &run->target.command;
	bool should_stop = false;
	for (struct signal_event event; signals_next(&event);) {
		if (event.number == SIGCHLD) {
			if (command->pid)
				command_poll(command);
			command_reap_orphans(command, run->output.converter);
		} else if (event.number == SIGUSR2) {
			if (run->options->keep_last && is_recording)
				take_snapshot(run);
			else
				log_note("SIGUSR2 writes a snapshot only while --keep-last is "
					 "recording");
		} else if (command->pid) {
			command_forward(command, &event);
		} else {
			should_stop = true;
		}
	}
	return should_stop;
}

static void end_round(struct run *run, uint64_t now)
{
	const uint64_t start_time = run->preamble.host.start_time;
	run->sampler->end_round(run->sampler, false);
	capture_flush(run->capture);
	if (now >= start_time && !run->output.converter_draws)
		progress_show(&run->progress, now - start_time, capture_sample_count(run->capture));
}

/* A failure of the destination's is left for it to tell. */
static enum ending record(struct run *run, struct error **failure)
{
	struct sampler *sampler = run->sampler;
	const uint64_t from = run->preamble.host.start_time;
	const uint64_t to = run->options->duration ? from + run->options->duration : UINT64_MAX;
	for (uint64_t checked_at = 0, round_end = monotonic_ns() + ROUND_INTERVAL;;) {
		const uint64_t deadline = MIN(round_end, run->is_sampling ? to : from);
		const uint64_t capture_due = capture_deadline(run->capture);
		if (sampler->wait(sampler, MIN(deadline, capture_due)) && handle_signals(run, true))
			return TIME_IS_UP;
		const uint64_t now = monotonic_ns();
		if (run->target.command.has_ended)
			return COMMAND_ENDED;
		if (atomic_load(&run->destination->has_failed))
			return FAILED;
		if (!run->is_sampling && now >= from)
			*failure = start_sampling(run);
		if (*failure)
			return FAILED;
		if (now >= to)
			return TIME_IS_UP;
		if (capture_pressure(run->capture) != PRESSURE_STOP) {
			capture_poll(run->capture, now);
			sampler->poll(sampler);
		}
		if (now >= round_end) {
			end_round(run, now);
			round_end = now + ROUND_INTERVAL;
		}
		if (run->target.settings->kind == TARGET_ATTACHED &&
		    now >= checked_at + TARGET_CHECK_INTERVAL) {
			if (running_has_ended(&run->target.running))
				return TIME_IS_UP;
			checked_at = now;
		}
	}
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static struct end_fact describe_end(const struct run *run, uint64_t time)
{
	const struct command *command = &run->target.command;
	struct end_fact end = { .time = MAX(time, run->preamble.host.start_time) };
	if (command->has_ended) {
		end.command_ended = true;
		end.wait_status = (uint32_t)command->wait_status;
	}
	/* The kernel's account is of the whole run. */
	if (command->has_ended && !run->options->sampling.delay) {
		end.user_ns = timeval_ns(command->usage.ru_utime);
		end.system_ns = timeval_ns(command->usage.ru_stime);
	}
	return end;
}

static bool is_past_duration(const struct run *run, uint64_t time)
{
	const uint64_t duration = run->options->duration;
	return duration && time >= run->preamble.host.start_time + duration;
}

static struct error *finish(struct run *run, enum ending ending)
{
	const struct end_fact end = describe_end(run, run->sampler->stop(run->sampler));
	capture_finish(run->capture);
	if (run->target.command.pid && ending == TIME_IS_UP)
		command_terminate(&run->target.command);
	log_progress_clear();
	struct watchdog watchdog = { 0 };
	watchdog_start(&watchdog, &run->output, &run->destination->size,
		       is_past_duration(run, end.time));
	writer_finish(run->writer);
	struct summary summary;
	struct error *err = run->destination->finish(run->destination, &end, &summary);
	/* All is written, and a converter may take its time over it. */
	watchdog_stop(&watchdog);
	/* Even a part of the history is worth having. */
	if (run->destination->holds_back)
		err = error_first(err, output_publish(&run->output));
	/* If the converter has failed, that is why we could not write to it. */
	TRY(error_first(output_finish(&run->output), err));
	progress_close(&run->progress, &summary, &run->output);
	const unsigned failed = summary.failed_snapshots;
	return failed ? error_new("%u snapshot%s could not be written", failed,
				  text_plural(failed)) :
			NULL;
}

static void await_command(struct run *run)
{
	while (run->target.command.pid && !command_poll(&run->target.command)) {
		run->sampler->wait(run->sampler, UINT64_MAX);
		handle_signals(run, false);
	}
}

int run_record(const struct options *options, const struct system *system)
{
	CLEANUP(run_deinit) struct run run = { .options = options, .system = system };
	CLEANUP(error_destroyp) struct error *err = set_up(&run);
	if (err)
		return log_error(err);
	if (!run.target.command.pid && !options->duration)
		log_note("recording %s; Ctrl-C stops", run.preamble.host.target);
	const enum ending ending = record(&run, &err);
	err = error_first(err, finish(&run, ending));
	const int status = err ? log_error(err) : EXIT_SUCCESS;
	await_command(&run);
	return !err && ending == COMMAND_ENDED ? command_exit_status(&run.target.command) : status;
}
