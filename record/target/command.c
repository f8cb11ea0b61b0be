#include "record/target/command.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

/* The start of a program, which tells a script from a binary. */
struct head {
	char text[128];
	ssize_t size; /* Negative if we may not read it. */
};

static struct head read_head(const char *file)
{
	struct head head = { 0 };
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, file, 0, &status);
	head.size = fd < 0 ? -1 : read(fd, head.text, sizeof(head.text) - 1);
	return head;
}

static bool is_file(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* As in a shell, a file that may not be run counts only if there is no other. */
char *command_find(const char *name)
{
	if (strchr(name, '/'))
		return access(name, F_OK) < 0 && errno == ENOENT ? NULL : must_strdup(name);
	const char *path = getenv("PATH");
	CLEANUP(freep) char *folders = must_strdup(path ? path : "/bin:/usr/bin");
	CLEANUP(freep) char *forbidden = NULL;
	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");
		CLEANUP(freep) char *file = must_format("%s/%s", *folder ? folder : ".", name);
		if (!is_file(file))
			continue;
		if (access(file, X_OK) == 0)
			return TAKE(file);
		if (!forbidden)
			forbidden = TAKE(file);
	}
	return TAKE(forbidden);
}

static struct error *not_found(const char *name)
{
	struct error *err = error_new("%s: command not found", name);
	if (is_file(name))
		error_advise(err, "for the file in this folder, write ./%s", name);
	else if (strpbrk(name, " ="))
		error_advise(err, "no shell reads the command: for one, write -- sh -c '...'");
	return error_with_status(err, STATUS_NOT_FOUND);
}

/* As glibc's execvp() does for a script without #!, and musl's does not. */
static void exec_in_shell(const char *file, char *const *words)
{
	size_t count = 0;
	while (words[count])
		count++;
	char **line = __builtin_alloca((count + 2) * sizeof(*line));
	memcpy(line + 1, words, (count + 1) * sizeof(*line));
	line[0] = (char *)"/bin/sh";
	line[1] = (char *)file;
	execv(line[0], line);
}

/* Returns the errno of the failure. */
static int exec_program(const char *file, char *const *words)
{
	execv(file, words);
	if (errno != ENOEXEC)
		return errno;
	/* Another CPU's binary is no script. */
	const struct head head = read_head(file);
	if (strchr(head.text, '\n') || (ssize_t)strlen(head.text) == head.size)
		exec_in_shell(file, words);
	return ENOEXEC;
}

/* Signals stay blocked while it waits, so it is still there when we open its counters. */
static __attribute__((noreturn)) void run_child(int channel, const char *file, char *const *words)
{
	char go;
	if (read(channel, &go, 1) == 1) {
		signals_restore();
		const int errnum = exec_program(file, words);
		send(channel, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	}
	_exit(STATUS_CANNOT_RUN);
}

struct error *command_fork(struct command *command, char *const *words,
			   const struct rlimits *limits, bool gives_up_stdout)
{
	CLEANUP(freep) char *file = command_find(words[0]);
	if (!file)
		return not_found(words[0]);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(errno, "cannot start %s", words[0]);
	/* Our handlers must not run in the child. */
	sigset_t all, ours;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &ours);
	const pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		if (gives_up_stdout)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		rlimits_restore(limits);
		run_child(ends[1], file, words);
	}
	const int errnum = errno;
	sigprocmask(SIG_SETMASK, &ours, NULL);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error_advise(
			error_from_errno(errnum, "cannot start %s", words[0]),
			"free some memory, or raise the limit on processes (ulimit -u)");
	}
	*command = (struct command){ .file = TAKE(file), .pid = pid, .channel = ends[0] };
	return NULL;
}

void command_trace(struct command *command)
{
	command->is_traced = ptrace(PTRACE_SEIZE, command->pid, 0L,
				    (long)(PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL)) == 0;
	if (!command->is_traced)
		log_detail("ptrace is denied (%s), so counters start at the command's exec",
			   strerror(errno));
}

const char *command_privilege_of(const char *file)
{
	struct stat status;
	struct statvfs mount;
	if (stat(file, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	const char *privilege = NULL;
	if ((status.st_mode & S_ISUID) && status.st_uid != geteuid())
		privilege = "is set-uid";
	else if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
		 status.st_gid != getegid())
		privilege = "is set-gid";
	else if (geteuid() != 0 && getxattr(file, "security.capability", NULL, 0) > 0)
		privilege = "has file capabilities";
	if (!privilege || prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1 ||
	    (statvfs(file, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return NULL;
	return starts_with(read_head(file).text, "#!") ? NULL : privilege;
}

struct error *command_check_privileges(const struct command *command, const struct system *system)
{
	const char *file = command->file;
	const char *privilege = command_privilege_of(file);
	const bool is_secret = access(file, R_OK) < 0 && access(file, X_OK) == 0 && is_file(file);
	if ((!privilege && !is_secret) ||
	    (command->is_traced && system_has_capability(system, CAP_SYS_PTRACE)))
		return NULL;
	return error_advise(
		error_new("%s %s, and the kernel drops our counters from such a program", file,
			  privilege ? privilege : "may be run but not read"),
		geteuid() ? "run kprof-record itself under sudo" : "record it with --system-wide");
}

void command_exec(struct command *command)
{
	/* If it has died, the wait that follows tells. */
	send(command->channel, "", 1, MSG_NOSIGNAL);
}

static void reap(struct command *command, int flags)
{
	const pid_t pid = (pid_t)TEMP_FAILURE_RETRY(
		wait4(command->pid, &command->wait_status, flags, &command->usage));
	command->has_ended = pid < 0 || (pid > 0 && !WIFSTOPPED(command->wait_status));
}

static void await_exec_stop(struct command *command)
{
	for (reap(command, 0); !command->has_ended; reap(command, 0)) {
		const int event = command->wait_status >> 16;
		const int number = WSTOPSIG(command->wait_status);
		if (event == PTRACE_EVENT_EXEC)
			return;
		if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
			ptrace(PTRACE_LISTEN, command->pid, 0L, 0L);
		else
			ptrace(PTRACE_CONT, command->pid, 0L, (long)(event ? 0 : number));
	}
}

static struct error *explain_exec(const char *file, int errnum)
{
	if (errnum != ENOENT)
		return error_with_status(error_from_errno(errnum, "cannot run %s", file),
					 STATUS_CANNOT_RUN);
	const struct head head = read_head(file);
	struct error *err = error_new("%s: its interpreter was not found", file);
	if (starts_with(head.text, "#!"))
		error_advise(err, "its first line is '%.*s'", (int)strcspn(head.text, "\n"),
			     head.text);
	return error_with_status(err, STATUS_NOT_FOUND);
}

struct error *command_await_exec(struct command *command)
{
	if (command->is_traced)
		await_exec_stop(command);
	int errnum;
	if (TEMP_FAILURE_RETRY(read(command->channel, &errnum, sizeof(errnum))) == sizeof(errnum))
		return explain_exec(command->file, errnum);
	if (command->has_ended)
		return error_with_status(
			error_new("%s was killed before it started", command->file),
			command_exit_status(command));
	return NULL;
}

void command_release(struct command *command)
{
	if (command->is_traced)
		ptrace(PTRACE_DETACH, command->pid, 0L, 0L);
	command->is_released = true;
}

void command_adopt_orphans(struct command *command)
{
	command->adopts_orphans = prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) == 0;
}

/* A child that has ended, without reaping it; 0 if there is none, and -1 if none ever will. */
static pid_t peek(idtype_t kind, pid_t pid)
{
	siginfo_t info = { 0 };
	if (waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
		return -1;
	return info.si_code == CLD_TRAPPED ? 0 : info.si_pid;
}

void command_reap_orphans(const struct command *command, pid_t spared)
{
	for (pid_t pid; command->adopts_orphans && (pid = peek(P_ALL, 0)) > 0 && pid != spared &&
			(pid != command->pid || command->has_ended);)
		waitpid(pid, NULL, WNOHANG | __WALL);
}

bool command_poll(struct command *command)
{
	if (!command->has_ended && peek(P_PID, command->pid))
		reap(command, WNOHANG);
	return command->has_ended;
}

void command_forward(const struct command *command, const struct signal_event *event)
{
	/* A terminal that hangs up tells only the leader of its session. */
	const bool went_to_group =
		event->from_kernel && (event->number != SIGHUP || getsid(0) != getpid());
	if (!command->has_ended && (!went_to_group || getpgid(command->pid) != getpgrp()))
		kill(command->pid, event->number);
}

void command_terminate(const struct command *command)
{
	if (command->has_ended)
		return;
	kill(command->pid, SIGTERM);
	kill(command->pid, SIGCONT);
}

int command_exit_status(const struct command *command)
{
	const int status = command->wait_status;
	return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_deinit(struct command *command)
{
	if (!command->pid)
		return;
	if (!command->is_released && !command->has_ended) {
		kill(command->pid, SIGKILL);
		while (!command->has_ended)
			reap(command, 0);
	}
	close(command->channel);
	free(command->file);
}
