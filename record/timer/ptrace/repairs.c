#include "record/timer/ptrace/repairs.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"
#include "record/target/command.h"
#include "record/timer/ptrace/detour.h"

/* All zeros for a thread that has gone. */
static struct proc_status status_of(const char *proc, uint32_t tid)
{
	struct proc_status status = { 0 };
	proc_read_status(proc, tid, 0, &status);
	return status;
}

/* One that we have too is a container's, which allows what every program needs. */
static bool has_own_filter(const struct tracee *tracee)
{
	const struct proc_status theirs = status_of(tracee->proc, tracee->tid);
	return theirs.has_seccomp &&
	       (!theirs.seccomp_filters ||
		theirs.seccomp_filters !=
			status_of(tracee->proc, (uint32_t)getpid()).seccomp_filters);
}

/*
 * We stop only threads that were running a moment ago, so a call that waits has just begun, and its
 * timeout may begin anew. close() has done its work whatever it returns. The kernel would resume a
 * sleep by restart_syscall(), for which a seccomp filter may kill the program.
 */
void repair_call(const struct tracee *tracee, const struct registers *registers,
		 const struct system_call *call)
{
	if ((registers->result == -EINTR && call->kind != CALL_CLOSE) ||
	    (registers->result == -RESTART_BY_BLOCK && has_own_filter(tracee)))
		cpu_restart_call(tracee, registers, call);
}

void repair_exec(const struct tracee *tracee, const struct registers *registers)
{
	CLEANUP(freep) char *link = must_format("%s/%u/exe", tracee->proc, tracee->tid);
	struct detour detour = { *tracee, *registers, 0 };
	char path[PATH_MAX] = "";
	uint64_t count;
	if (!command_privilege_of(link) ||
	    status_of(tracee->proc, tracee->tid).has_no_new_privileges ||
	    readlink(link, path, sizeof(path) - 1) < 0 ||
	    !detour_read_words(&detour, registers->sp, &count, 1))
		return;
	/* The stack starts with the count of the arguments, their list, and the environment's. */
	const struct span data = { (const uint8_t *)path, strlen(path) + 1 };
	const uint64_t words = registers->sp + registers->word_size;
	const struct system_call call = {
		.number = cpu_execve_number(registers),
		.arguments = { detour_data_address(&detour, data.size), words,
			       words + (count + 1) * registers->word_size },
	};
	detour_enter(&detour, &call, data, 0);
}

bool signal_is_ignored(const struct tracee *tracee, int number)
{
	const struct proc_status status = status_of(tracee->proc, tracee->tid);
	const bool by_default =
		number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT;
	return proc_has_signal(status.ignored, number) ||
	       (by_default && !proc_has_signal(status.caught, number));
}

bool signal_is_pending(const struct tracee *tracee)
{
	const struct proc_status status = status_of(tracee->proc, tracee->tid);
	return status.pending & ~status.blocked;
}
