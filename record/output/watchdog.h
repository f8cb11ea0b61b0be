/*
 * watchdog: ends the recorder if it has been told to end, and the reader of its pipe has stalled.
 * A reader that is merely slow is waited for. All zeros watches nothing.
 */
#ifndef RECORD_OUTPUT_WATCHDOG_H
#define RECORD_OUTPUT_WATCHDOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "record/output/output.h"

struct watchdog {
	const char *name;
	int fd;
	pid_t converter;
	const _Atomic uint64_t *written;
	bool is_due; /* As by --duration. SIGTERM and SIGHUP count in any case. */
	bool is_running;
	int stop_fd;
	pthread_t thread;
};

/* `written` is how much the output has taken. A file needs no watching. */
void watchdog_start(struct watchdog *watchdog, const struct output *output,
		    const _Atomic uint64_t *written, bool is_due);
void watchdog_stop(struct watchdog *watchdog);

#endif
