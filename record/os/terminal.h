/*
 * terminal: tells whether a command has written to the terminal on our standard error, after which
 * it has the terminal to itself.
 */
#ifndef RECORD_OS_TERMINAL_H
#define RECORD_OS_TERMINAL_H

#include "libutil/base.h"

struct terminal_watch {
	int fd; /* -1 if there is no terminal, or once it has been written to. */
};

void terminal_watch_init(struct terminal_watch *watch);
void terminal_watch_deinit(struct terminal_watch *watch);

bool terminal_is_quiet(struct terminal_watch *watch);
/* Call after a write of our own. */
void terminal_forget_writes(const struct terminal_watch *watch);

#endif
