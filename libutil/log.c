#include "libutil/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "libutil/text.h"

#define WIPE_LINE "\r\033[K"

static const char *program_name = "kprof";
static int failure = EXIT_FAILURE;
static enum log_level current_level = LOG_NORMAL;
static bool progress_shown; /* Guarded by stderr's lock. */

void log_init(const char *program, int failure_status)
{
	program_name = program;
	failure = failure_status;
	/* Close-on-exec, so that a command that we run still finds them closed. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			_exit(failure);
	}
}

void log_set_level(enum log_level level)
{
	current_level = level;
}

const char *log_program(void)
{
	return program_name;
}

int log_failure_status(void)
{
	return failure;
}

static PRINTF_LIKE(2, 0) void say(bool is_progress, const char *format, va_list arguments)
{
	CLEANUP(freep) char *raw = NULL;
	if (vasprintf(&raw, format, arguments) < 0)
		out_of_memory();
	CLEANUP(freep) char *text = text_printable(raw);
	flockfile(stderr);
	fprintf(stderr, "%s%s: %s%s", progress_shown ? WIPE_LINE : "", program_name, text,
		is_progress ? "" : "\n");
	progress_shown = is_progress;
	funlockfile(stderr);
}

#define SAY(is_progress, format)                     \
	do {                                         \
		va_list arguments;                   \
		va_start(arguments, format);         \
		say(is_progress, format, arguments); \
		va_end(arguments);                   \
	} while (0)

void log_problem(const char *format, ...)
{
	SAY(false, format);
}

void log_note(const char *format, ...)
{
	if (current_level >= LOG_NORMAL)
		SAY(false, format);
}

void log_detail(const char *format, ...)
{
	if (current_level >= LOG_VERBOSE)
		SAY(false, format);
}

void log_progress(const char *format, ...)
{
	/* A background job does not own the terminal's last line. */
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (current_level >= LOG_NORMAL && isatty(STDERR_FILENO) &&
	    (foreground <= 0 || foreground == getpgrp()))
		SAY(true, format);
}

void log_progress_clear(void)
{
	flockfile(stderr);
	if (progress_shown)
		fputs(WIPE_LINE, stderr);
	progress_shown = false;
	funlockfile(stderr);
}
