#include "libutil/os/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "libutil/text.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_REST "\033[K"
#define DEFAULT_COLUMNS 80

static enum log_level current_level = LOG_NORMAL;
static bool is_aside;
/* Where the line that is shown starts. Under stderr's lock, which TSan cannot see. */
static _Atomic int progress_column = -1;

void log_init(const char *program, int failure_status)
{
	program_identify(program, failure_status);
	/* Close-on-exec, so that a command that we run still finds them closed. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			_exit(failure_status);
	}
}

void log_set_level(enum log_level level)
{
	current_level = level;
}

static void draw_at(int column, const char *text)
{
	if (is_aside)
		fprintf(stderr, SAVE_CURSOR "\r\033[%dC" ERASE_REST "%s" RESTORE_CURSOR, column,
			text);
	else
		fprintf(stderr, "\r" ERASE_REST "%s", text);
}

static void draw_progress(const char *line)
{
	struct winsize size = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	const int column = (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1 - (int)strlen(line);
	/* A line that wraps cannot be redrawn. */
	if (column > 0) {
		progress_column = column;
		draw_at(column, line);
	}
}

/* Takes `message`. */
static void say(bool is_progress, char *message)
{
	CLEANUP(freep) char *raw = message;
	CLEANUP(freep) char *text = text_printable(raw);
	CLEANUP(freep) char *line = must_format("%s: %s", program_name(), text);
	flockfile(stderr);
	log_progress_clear();
	if (is_progress)
		draw_progress(line);
	else
		fprintf(stderr, "%s\n", line);
	funlockfile(stderr);
}

void log_problem(const char *format, ...)
{
	say(false, FORMATTED(format));
}

void log_note(const char *format, ...)
{
	if (current_level >= LOG_NORMAL)
		say(false, FORMATTED(format));
}

void log_detail(const char *format, ...)
{
	if (current_level >= LOG_VERBOSE)
		say(false, FORMATTED(format));
}

int log_error(const struct error *err)
{
	log_problem("%s", err->message);
	if (err->advice)
		log_problem("%s", err->advice);
	return err->status ? err->status : program_failure_status();
}

void log_progress(const char *format, ...)
{
	/* A background job does not own the terminal's last line. */
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (current_level >= LOG_NORMAL && isatty(STDERR_FILENO) &&
	    (foreground <= 0 || foreground == getpgrp()))
		say(true, FORMATTED(format));
}

void log_progress_clear(void)
{
	flockfile(stderr);
	if (progress_column >= 0)
		draw_at(progress_column, "");
	progress_column = -1;
	funlockfile(stderr);
}

void log_progress_aside(void)
{
	is_aside = true;
}
