/*
 * tracer: stops threads for a moment, and lets them go on as if nothing had happened.
 * A thread is traced only from its seizure until its stop, or until it has finished a transfer that
 * the stop cut short. All the rest of the time its signals, children and debuggers are its own.
 */
#ifndef RECORD_TIMER_PTRACE_TRACER_H
#define RECORD_TIMER_PTRACE_TRACER_H

#include "record/os/system.h"
#include "record/timer/ptrace/cpu.h"
#include "record/timer/ptrace/reaper.h"

/* Called once for each seizure, while the thread stands still. Without `registers`, it never did.
 */
typedef void tracer_stop_fn(void *context, uint32_t tid, const struct registers *registers,
			    enum call_kind call);

struct tracer {
	const struct system *system;
	uint32_t command; /* Our own child, which we must not reap; or 0. */
	tracer_stop_fn *on_stop;
	void *context;
	struct table holds; /* Of the threads that we trace, by tid. */
	struct reaper reaper;
	bool is_letting_go;
};

/* Fails if ptrace is denied for this thread, or with a `tid` of 0, for a child of ours. */
MUST_CHECK struct error *tracer_check_access(const struct system *system, uint32_t tid);

void tracer_init(struct tracer *tracer, const struct system *system, uint32_t command,
		 tracer_stop_fn *on_stop, void *context);
void tracer_deinit(struct tracer *tracer);

/* Has the thread stop soon, unless it is to already. Returns 0 or an errno. */
int tracer_seize(struct tracer *tracer, uint32_t pid, uint32_t tid);
/* For a thread that is finishing a transfer, the registers of the program's call; else NULL. */
const struct registers *tracer_registers_in_call(const struct tracer *tracer, uint32_t tid);
/* Deals with the threads that have stopped. SIGCHLD tells when there are any. */
void tracer_serve(struct tracer *tracer);
/* Until it next seizes a thread, it leaves each to finish its transfer alone. */
void tracer_let_go(struct tracer *tracer);

static inline bool tracer_holds_any(const struct tracer *tracer)
{
	return tracer->holds.count;
}

#endif
