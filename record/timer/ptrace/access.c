/* Finds out whether ptrace is allowed, and if not, why. */
#include "record/timer/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"

#define CONTAINER_ADVICE "for Docker, add --cap-add SYS_PTRACE"

/* No process traces itself, so the kernel says ESRCH; a filter answers first. */
static bool is_filtered(void)
{
	return ptrace(PTRACE_INTERRUPT, getpid(), 0L, 0L) < 0 && errno != ESRCH;
}

/* Returns 0 or an errno. */
static int try_child(void)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	const pid_t child = fork();
	if (child == 0) {
		close(ends[1]);
		_exit(read(ends[0], &(char){ 0 }, 1) < 0);
	}
	const int errnum = child < 0 || ptrace(PTRACE_SEIZE, child, 0L, 0L) < 0 ? errno : 0;
	close(ends[0]);
	close(ends[1]);
	if (child > 0)
		kill(child, SIGKILL);
	for (int status; child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status);)
		continue;
	return errnum;
}

/* This file takes the same rights, and the thread does not feel it. */
static int try_thread(const struct system *system, uint32_t tid)
{
	CLEANUP(freep) char *path = must_format("%s/%u/mem", system->proc, tid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 && (errno == EACCES || errno == EPERM) ? errno : 0;
}

static uint32_t tracer_of(const struct system *system, uint32_t tid)
{
	struct proc_status task;
	return proc_read_status(system->proc, tid, 0, &task) ? task.tracer : 0;
}

static struct error *explain(const struct system *system, uint32_t tid, int errnum)
{
	struct proc_status task;
	if (tid && proc_read_status(system->proc, tid, 0, &task) && task.real_uid != getuid())
		return error_advise(error_new("process %u belongs to another user (uid %u)",
					      task.pid, task.real_uid),
				    "record as that user, or use sudo; " CONTAINER_ADVICE);
	CLEANUP(freep) char *scope = io_read_value("%s/sys/kernel/yama/ptrace_scope", system->proc);
	if (scope && *scope > (tid ? '0' : '1'))
		return error_advise(
			error_new("kernel.yama.ptrace_scope is %s, which forbids ptrace", scope),
			"%suse sudo, or set it to 0; " CONTAINER_ADVICE,
			*scope == '1' ? "start the program under kprof-record, " : "");
	if (tid)
		return error_advise(
			error_new("ptrace of thread %u is denied: it is set-uid, is not "
				  "dumpable, or a security module guards it",
				  tid),
			"use sudo; " CONTAINER_ADVICE);
	return error_advise(error_from_errno(errnum, "cannot trace a child with ptrace"),
			    "run kprof-record outside any debugger; " CONTAINER_ADVICE);
}

struct error *tracer_check_access(const struct system *system, uint32_t tid)
{
	if (is_filtered())
		return error_advise(error_new("a seccomp filter blocks ptrace"),
				    "allow the call: " CONTAINER_ADVICE);
	const uint32_t other = tid ? tracer_of(system, tid) : 0;
	if (other)
		return error_advise(error_new("process %u traces thread %u already", other, tid),
				    "detach that debugger first");
	const int errnum = tid ? try_thread(system, tid) : try_child();
	return errnum ? explain(system, tid, errnum) : NULL;
}
