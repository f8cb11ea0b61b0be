#include "record/timer/ptrace/tracer.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>

#include "record/timer/ptrace/repairs.h"
#include "record/timer/ptrace/transfer.h"

/* If we die, the kernel sends the thread the code of its stop, and this one is no signal. */
#define CALL_STOP (SIGTRAP | 0x80)
#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)

enum phase { SEIZED, AFTER_EXEC, BEFORE_CALL, IN_CALL };

struct hold {
	enum phase phase;
	struct tracee tracee;
	uint32_t pid;
	struct transfer transfer;
};

void tracer_init(struct tracer *tracer, const struct system *system, uint32_t command,
		 tracer_stop_fn *on_stop, void *context)
{
	*tracer = (struct tracer){
		.system = system, .command = command, .on_stop = on_stop, .context = context
	};
	table_init(&tracer->holds, sizeof(struct hold));
	reaper_init(&tracer->reaper);
}

void tracer_deinit(struct tracer *tracer)
{
	reaper_deinit(&tracer->reaper);
	table_deinit(&tracer->holds);
}

/* False if we do not trace the thread. */
static bool interrupt(uint32_t tid)
{
	return ptrace(PTRACE_INTERRUPT, tid, 0L, 0L) == 0;
}

int tracer_seize(struct tracer *tracer, uint32_t pid, uint32_t tid)
{
	/* An exec by another thread takes the first one's tid from us without a word. */
	if (table_find(&tracer->holds, key_number(tid)) && interrupt(tid))
		return 0;
	if (ptrace(PTRACE_SEIZE, tid, 0L, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) < 0)
		return errno;
	interrupt(tid);
	tracer->is_letting_go = false;
	*(struct hold *)table_ensure(&tracer->holds, key_number(tid)) =
		(struct hold){ .tracee = { tracer->system->proc, tid }, .pid = pid };
	if (tid != pid)
		reaper_watch(&tracer->reaper, tid);
	return 0;
}

const struct registers *tracer_registers_in_call(const struct tracer *tracer, uint32_t tid)
{
	const struct hold *hold = table_find(&tracer->holds, key_number(tid));
	return hold && hold->phase >= BEFORE_CALL ? &hold->transfer.detour.registers : NULL;
}

/* The signal that the thread was about to take when it stopped, or 0. */
static long signal_of(int status)
{
	return status < CALL_STOP ? status : 0;
}

/*
 * Each of the steps below returns true if we are done with the thread. A detach also puts it back
 * into a group stop. It fails if the thread is being killed, and then we have yet to reap it.
 */
static bool detach(const struct hold *hold, int status)
{
	return ptrace(PTRACE_DETACH, hold->tracee.tid, 0L, signal_of(status)) == 0;
}

/* False for a stop that would have ended the thread's call even without us. */
static bool is_our_doing(const struct hold *hold, int status)
{
	return status == INTERRUPT_STOP || status == CALL_STOP ||
	       (signal_of(status) && signal_is_ignored(&hold->tracee, status));
}

static bool end_transfer(struct hold *hold, int status)
{
	transfer_end(&hold->transfer);
	return detach(hold, status);
}

/* We watch the detour only so that no signal's handler finds the thread on it. */
static bool run_to_call(const struct tracer *tracer, struct hold *hold, int status)
{
	hold->phase = BEFORE_CALL;
	if (tracer->is_letting_go)
		return detach(hold, status);
	ptrace(PTRACE_SYSCALL, hold->tracee.tid, 0L, signal_of(status));
	return false;
}

static bool after_seizure(struct tracer *tracer, struct hold *hold, int status)
{
	struct registers registers;
	struct system_call call = { 0 };
	const bool is_read = cpu_read(&hold->tracee, &registers);
	const bool is_in_call = is_read && cpu_find_call(&hold->tracee, &registers, &call);
	tracer->on_stop(tracer->context, hold->tracee.tid, is_read ? &registers : NULL,
			is_in_call ? call.kind : CALL_OTHER);
	if (status == EXEC_STOP && !system_has_capability(tracer->system, CAP_SYS_PTRACE)) {
		/* Here the kernel has yet to write the result of the exec over our registers. */
		hold->phase = AFTER_EXEC;
		interrupt(hold->tracee.tid);
		ptrace(PTRACE_CONT, hold->tracee.tid, 0L, 0L);
		return false;
	}
	if (!is_in_call)
		return detach(hold, status);
	if (registers.result < 0 && is_our_doing(hold, status))
		repair_call(&hold->tracee, &registers, &call);
	if (transfer_init(&hold->transfer, &hold->tracee, &registers, &call) &&
	    is_our_doing(hold, status) && transfer_continue(&hold->transfer))
		return run_to_call(tracer, hold, status);
	return detach(hold, status);
}

static bool after_exec(struct hold *hold, int status)
{
	struct registers registers;
	if (cpu_read(&hold->tracee, &registers))
		repair_exec(&hold->tracee, &registers);
	return detach(hold, status);
}

static bool before_call(const struct tracer *tracer, struct hold *hold, int status)
{
	if (!is_our_doing(hold, status))
		return end_transfer(hold, status);
	if (status != CALL_STOP)
		return run_to_call(tracer, hold, status);
	/* A detach at the start of the call would count as a signal, and cut it short again. */
	hold->phase = IN_CALL;
	if (tracer->is_letting_go)
		interrupt(hold->tracee.tid);
	ptrace(PTRACE_SYSCALL, hold->tracee.tid, 0L, 0L);
	return false;
}

/* If a signal has cut the call short, the stop for that signal tells whether it counts. */
static bool after_call(const struct tracer *tracer, struct hold *hold, int status)
{
	struct transfer *transfer = &hold->transfer;
	struct registers registers;
	if (!cpu_read(&hold->tracee, &registers))
		return false;
	const int64_t result = registers.result;
	transfer->done += (uint64_t)MAX(result, 0);
	const bool was_interrupted = result == -EINTR || result <= -RESTART_FIRST;
	const bool may_go_on =
		was_interrupted ||
		(result > 0 && ((uint64_t)result == transfer->piece || tracer->is_letting_go ||
				signal_is_pending(&hold->tracee)));
	if (transfer->done < transfer->total && may_go_on && transfer_continue(transfer))
		return run_to_call(tracer, hold, status);
	return end_transfer(hold, status);
}

static bool serve_stop(struct tracer *tracer, struct hold *hold, int status)
{
	switch (hold->phase) {
	case SEIZED:
		return after_seizure(tracer, hold, status);
	case AFTER_EXEC:
		return after_exec(hold, status);
	case BEFORE_CALL:
		return before_call(tracer, hold, status);
	default:
		return after_call(tracer, hold, status);
	}
}

static void forget(struct tracer *tracer, uint32_t tid)
{
	table_remove(&tracer->holds, key_number(tid));
	reaper_forget(&tracer->reaper, tid);
}

/* A thread that calls exec takes the tid of the first one. Returns true if this one has. */
static bool follow_exec(struct tracer *tracer, struct hold hold)
{
	const struct hold *first = table_find(&tracer->holds, key_number(hold.pid));
	if (hold.pid == hold.tracee.tid || hold.phase != SEIZED || first || !interrupt(hold.pid))
		return false;
	hold.tracee.tid = hold.pid;
	*(struct hold *)table_ensure(&tracer->holds, key_number(hold.pid)) = hold;
	return true;
}

/* Returns true if a hold has been added. */
static bool serve_hold(struct tracer *tracer, struct hold *hold)
{
	const uint32_t tid = hold->tracee.tid;
	int status;
	const enum tracee_news news = tracee_peek(tid, &status);
	if (news == NO_NEWS)
		return false;
	if (news == HAS_STOPPED) {
		/* It may be another thread by now, and ptrace refuses it until we have heard so. */
		if (status == EXEC_STOP) {
			tracee_acknowledge_stop(tid);
			hold->phase = SEIZED;
		}
		if (serve_stop(tracer, hold, status))
			forget(tracer, tid);
		return false;
	}
	const struct hold last = *hold;
	if (last.phase == SEIZED)
		tracer->on_stop(tracer->context, tid, NULL, CALL_OTHER);
	/* Only then does its parent hear of it. */
	if (news == HAS_DIED && tid != tracer->command)
		tracee_reap(tid);
	forget(tracer, tid);
	return news == IS_NOT_OURS && follow_exec(tracer, last);
}

void tracer_serve(struct tracer *tracer)
{
	for (uint32_t i = tracer->holds.count; i--;) {
		if (serve_hold(tracer, table_value(&tracer->holds, i)))
			i = tracer->holds.count;
	}
}

void tracer_let_go(struct tracer *tracer)
{
	if (tracer->is_letting_go)
		return;
	tracer->is_letting_go = true;
	for (uint32_t i = tracer->holds.count; i--;) {
		const struct hold *hold = table_value(&tracer->holds, i);
		if (!interrupt(hold->tracee.tid) && hold->tracee.tid == hold->pid)
			forget(tracer, hold->pid);
	}
}
