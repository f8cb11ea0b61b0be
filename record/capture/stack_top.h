/*
 * stack_top: finds where a main thread's frames end, so that the arguments and the environment
 * above them stay out of the recording. All zeros knows nothing yet.
 */
#ifndef RECORD_CAPTURE_STACK_TOP_H
#define RECORD_CAPTURE_STACK_TOP_H

#include "libutil/base.h"

struct stack_top {
	uint64_t address;
	uint64_t before_exec; /* A sample inside execve() still has the old stack pointer. */
	uint64_t read_at;
};

struct stack_read {
	uint32_t tid;
	uint64_t time;
	uint64_t address; /* Of its first byte. */
	struct span bytes;
};

/* How many of the bytes may be recorded. */
size_t stack_top_trim(struct stack_top *top, const char *proc, const struct stack_read *stack);

#endif
