#include "record/session.h"

#include <signal.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

#define ATTACH_CHECK_INTERVAL (2 * NS_PER_MS)

enum ending {
	STILL_RUNNING,
	COMMAND_ENDED,
	TIME_IS_UP, /* Or the target is gone, or the user said so: any command is ended too. */
	FAILED,
};

/* Returns true if a signal asks us to stop. */
static bool handle_signals(struct session *session, bool is_recording)
{
	bool should_stop = false;
	for (struct signal_event event; signals_next(&event);) {
		if (event.number == SIGCHLD) {
			if (session->command.pid)
				command_poll(&session->command);
		} else if (event.number == SIGUSR2) {
			if (session->options->keep_last && is_recording)
				drain_snapshot(session->drain);
			else
				log_note("SIGUSR2 writes a snapshot only while --keep-last is "
					 "recording");
		} else if (session->command.pid) {
			command_forward(&session->command, &event);
		} else {
			should_stop = true;
		}
	}
	return should_stop;
}

/* A write moves a terminal's time only if that is some seconds old, so we set it back. */
static void watch_terminal(void)
{
	if (isatty(STDERR_FILENO))
		futimens(STDERR_FILENO,
			 (const struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { 0 } });
}

/* Once the command writes to the terminal, it has the terminal to itself. */
static bool command_has_written(struct session *session)
{
	struct stat status;
	if (session->command.pid && !session->command_has_written)
		session->command_has_written =
			fstat(STDERR_FILENO, &status) < 0 || status.st_mtime != 0;
	return session->command_has_written;
}

static void show_progress(struct session *session, uint64_t now)
{
	const uint64_t start = session->preamble.host.start_time;
	if (now < start || command_has_written(session))
		return;
	const uint64_t count = session->drain->outbox.sample_count;
	uint64_t lost = 0;
	VECTOR_FOR_EACH (event, &session->plan.events.list)
		lost += (*event)->totals.lost + (*event)->totals.dropped_samples;
	/* What a flight recorder holds has no size until it is written. */
	const bool has_size = !session->options->keep_last;
	log_progress("%s, %s sample%s, %s lost%s%s", text_duration(now - start).text,
		     text_count(count).text, text_plural(count), text_count(lost).text,
		     has_size ? ", " : "",
		     has_size ? text_size(writer_size(session->writer)).text : "");
	if (session->command.pid)
		watch_terminal();
}

/* A failure of the writer's is left for it to tell. */
static enum ending record(struct session *session, struct error **failure)
{
	const struct options *options = session->options;
	const uint64_t start = session->preamble.host.start_time;
	const uint64_t stop = options->duration ? start + options->duration : UINT64_MAX;
	for (uint64_t checked_at = 0;;) {
		const bool was_signalled =
			drain_wait(session->drain, session->is_sampling ? stop : start);
		if (was_signalled && handle_signals(session, true))
			return TIME_IS_UP;
		const uint64_t now = monotonic_ns();
		if (session->command.has_ended)
			return COMMAND_ENDED;
		if (writer_has_failed(session->writer))
			return FAILED;
		if (!session->is_sampling && now >= start)
			*failure = session_start_sampling(session);
		if (*failure)
			return FAILED;
		if (now >= stop)
			return TIME_IS_UP;
		if (drain_pass(session->drain)) {
			show_progress(session, now);
			if (drain_wants_survey(session->drain))
				session_survey_waits(session);
		}
		if (options->target == TARGET_ATTACHED &&
		    now >= checked_at + ATTACH_CHECK_INTERVAL) {
			if (attach_has_ended(&session->attach))
				return TIME_IS_UP;
			checked_at = now;
		}
	}
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static struct end_fact describe_end(const struct session *session)
{
	const struct command *command = &session->command;
	struct end_fact end = { .time = MAX(monotonic_ns(), session->preamble.host.start_time) };
	if (command->has_ended) {
		end.command_ended = true;
		end.wait_status = (uint32_t)command->wait_status;
	}
	/* The kernel's account is of the whole run. */
	if (command->has_ended && !session->options->delay) {
		end.user_ns = timeval_ns(command->usage.ru_utime);
		end.system_ns = timeval_ns(command->usage.ru_stime);
	}
	return end;
}

static void put_next_command(struct buffer *line, const struct session *session)
{
	const char *path = options_output(session->options);
	if (!session->output.file || session->output.file->is_stream)
		return;
	buffer_printf(line, " in %s; next: kprof-convert", path);
	if (strcmp(path, DEFAULT_OUTPUT) != 0) {
		buffer_put_text(line, *path == '-' ? " ./" : " ");
		text_put_shell_word(line, path);
	}
}

static void say_closing_line(const struct session *session, const struct summary *summary)
{
	const struct event_totals *totals = &summary->totals;
	const struct event_specs *specs = &session->plan.specs;
	CLEANUP(buffer_deinit) struct buffer line = { 0 };
	/* The oldest round that is held may reach back beyond the window. */
	buffer_printf(&line, "%s%s sample%s", session->options->keep_last ? "about " : "",
		      text_count(summary->samples).text, text_plural(summary->samples));
	if (specs->list.count == 1)
		buffer_printf(&line, " of %s", specs->list.items[0].name);
	buffer_printf(&line, ", %s lost", text_count(totals->lost).text);
	if (summary->lost_wait_records)
		buffer_printf(&line, ", %s record%s of waits lost",
			      text_count(summary->lost_wait_records).text,
			      text_plural(summary->lost_wait_records));
	if (totals->dropped_samples || totals->dropped_stacks)
		buffer_printf(&line, ", %s samples and %s stacks shed as the output fell behind",
			      text_count(totals->dropped_samples).text,
			      text_count(totals->dropped_stacks).text);
	buffer_printf(&line, ", %s", text_size(summary->size).text);
	put_next_command(&line, session);
	log_note("%s", buffer_text(&line));
}

static struct error *finish(struct session *session, enum ending ending)
{
	counters_stop(&session->counters);
	const struct end_fact end = describe_end(session);
	drain_finish(session->drain);
	if (session->command.pid && ending == TIME_IS_UP)
		command_terminate(&session->command);
	log_progress_clear();

	struct summary summary;
	struct error *err = writer_finish(session->writer, &end, &summary);
	/* Even a part of the window is worth having. */
	if (session->options->keep_last)
		err = error_first(err, output_publish(&session->output));
	/* If the converter has failed, that is why we could not write to it. */
	TRY(error_first(output_finish(&session->output), err));
	say_closing_line(session, &summary);
	const unsigned failed = writer_failed_snapshots(session->writer);
	return failed ? error_new("%u snapshot%s could not be written", failed,
				  text_plural(failed)) :
			NULL;
}

static void await_command(struct session *session)
{
	while (session->command.pid && !command_poll(&session->command)) {
		poll(&(struct pollfd){ .fd = signals_fd(), .events = POLLIN }, 1, -1);
		handle_signals(session, false);
	}
}

int session_run(const struct options *options, const struct machine *machine)
{
	CLEANUP(session_deinit) struct session session = { .options = options, .machine = machine };
	CLEANUP(error_destroyp) struct error *err = session_set_up(&session);
	if (err)
		return log_error(err);
	if (!options->command && !options->duration)
		log_note("recording %s; Ctrl-C stops", session.preamble.host.target);
	if (options->command) {
		log_progress_aside();
		watch_terminal();
	}
	const enum ending ending = record(&session, &err);
	err = error_first(err, finish(&session, ending));
	const int status = err ? log_error(err) : EXIT_SUCCESS;
	await_command(&session);
	return !err && ending == COMMAND_ENDED ? command_exit_status(&session.command) : status;
}
