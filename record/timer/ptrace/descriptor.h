/*
 * descriptor: tells from /proc what one of a tracee's file descriptors is.
 */
#ifndef RECORD_TIMER_PTRACE_DESCRIPTOR_H
#define RECORD_TIMER_PTRACE_DESCRIPTOR_H

#include "record/timer/ptrace/cpu.h"

/* Bits, so that a caller can ask for any of several. */
enum descriptor_kind {
	IS_FILE = 1,
	IS_GENERATOR = 2, /* Such as /dev/zero and /dev/urandom. */
	/* These three only if calls on them block. */
	IS_PIPE = 4,
	IS_TERMINAL = 8,
	IS_STREAM_SOCKET = 16,
};

bool descriptor_is(const struct tracee *tracee, uint64_t fd, unsigned kinds);

#endif
