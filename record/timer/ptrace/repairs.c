#include "record/timer/ptrace/repairs.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"
#include "record/target/command.h"
#include "record/timer/ptrace/detour.h"

static char *read_status(const char *proc, uint32_t tid)
{
	char *text = io_read_value("%s/%u/status", proc, tid);
	return text ? text : must_strdup("");
}

static uint64_t field(const char *status, const char *name, int base)
{
	return strtoull(proc_field(status, name), NULL, base);
}

/* One that we have too is a container's, which allows what every program needs. */
static bool has_own_filter(const struct tracee *tracee)
{
	CLEANUP(freep) char *theirs = read_status(tracee->proc, tracee->tid);
	if (!field(theirs, "Seccomp", 10))
		return false;
	CLEANUP(freep) char *ours = read_status(tracee->proc, (uint32_t)getpid());
	const uint64_t count = field(theirs, "Seccomp_filters", 10);
	return !count || count != field(ours, "Seccomp_filters", 10);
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
	CLEANUP(freep) char *status = read_status(tracee->proc, tracee->tid);
	struct detour detour = { *tracee, *registers, 0 };
	char path[PATH_MAX] = "";
	uint64_t count;
	if (!command_privilege_of(link) || field(status, "NoNewPrivs", 10) ||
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
	CLEANUP(freep) char *status = read_status(tracee->proc, tracee->tid);
	const bool by_default =
		number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT;
	const uint64_t bit = UINT64_C(1) << (number - 1);
	return (field(status, "SigIgn", 16) & bit) ||
	       (by_default && !(field(status, "SigCgt", 16) & bit));
}

bool signal_is_pending(const struct tracee *tracee)
{
	CLEANUP(freep) char *status = read_status(tracee->proc, tracee->tid);
	return (field(status, "SigPnd", 16) | field(status, "ShdPnd", 16)) &
	       ~field(status, "SigBlk", 16);
}
