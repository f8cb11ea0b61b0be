/*
 * signals: turns the signals that concern the recorder into bytes on a descriptor.
 * A second Ctrl-C is the exception: it ends the program on the spot, whatever is stalled.
 * Signals are the process's, so this module has the recorder's only static state.
 */
#ifndef RECORD_OS_SIGNALS_H
#define RECORD_OS_SIGNALS_H

#include "libutil/error.h"

struct signal_event {
	int number;
	bool from_kernel; /* As from a terminal, which signals a whole process group. */
};

MUST_CHECK struct error *signals_catch(void);
/* From now on SIGCHLD also comes when a child or a tracee stops. */
void signals_hear_stops(void);
/* For a forked child: puts the mask and dispositions back as we found them. */
void signals_restore(void);

/* How many SIGTERM and SIGHUP have come, handled or not. Any thread may ask. */
unsigned signals_terminations(void);

/* Readable while a signal is waiting. */
int signals_fd(void);
/* False if none is waiting. */
bool signals_next(struct signal_event *event);

#endif
