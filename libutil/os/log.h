/*
 * log: the lines that a program says on standard error. Safe from any thread.
 * Control bytes in a message are escaped, so it may quote a user's text as it is.
 */
#ifndef LIBUTIL_OS_LOG_H
#define LIBUTIL_OS_LOG_H

#include "libutil/error.h"

enum log_level { LOG_QUIET, LOG_NORMAL, LOG_VERBOSE };

/* Call first in main(). It also keeps descriptors 0 to 2 from being handed out again. */
void log_init(const char *program, int failure_status);
void log_set_level(enum log_level level);

PRINTF_LIKE(1, 2) void log_problem(const char *format, ...); /* Even with -q. */
PRINTF_LIKE(1, 2) void log_note(const char *format, ...);
PRINTF_LIKE(1, 2) void log_detail(const char *format, ...); /* Only with -v. */
/* Prints the error and returns the exit status for it. */
int log_error(const struct error *err);

/* Redraws one line in place, and only on a terminal. The next message wipes it. */
PRINTF_LIKE(1, 2) void log_progress(const char *format, ...);
void log_progress_clear(void);
/* Another program writes to the terminal too: draw at the right edge, and leave the cursor be. */
void log_progress_aside(void);

#endif
