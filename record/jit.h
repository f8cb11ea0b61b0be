/*
 * jit: follows the /tmp/perf-PID.map of processes that run generated code, in their own
 * namespaces, and passes whole new lines on as notes.
 */
#ifndef RECORD_JIT_H
#define RECORD_JIT_H

#include "record/outbox.h"

struct jit {
	const char *proc;
	struct outbox *outbox;
	struct table maps; /* By pid. */
	struct buffer text;
};

void jit_init(struct jit *jit, const char *proc, struct outbox *outbox);
void jit_deinit(struct jit *jit);

/* Starts at `time`. `born` is when the process began to run its program, or 0 if not known. */
void jit_follow(struct jit *jit, uint32_t pid, uint32_t tid, uint64_t time, uint64_t born);
/* Reads the process's map once more and stops following it, if we were. */
void jit_finish(struct jit *jit, uint32_t pid);
void jit_finish_all(struct jit *jit);
void jit_poll(struct jit *jit);
/* The oldest time that a note of a later poll may bear; UINT64_MAX if nothing is followed. */
uint64_t jit_polled_until(const struct jit *jit);

#endif
