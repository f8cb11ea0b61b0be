#include "record/capture/runtimes/jvm_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"

#define MAX_MAPS_SIZE (64 * MIB)
#define MAX_COUNTERS_SIZE (2 * MIB)
#define MAX_ANSWER_SIZE (4 * KIB)
#define NAME_SIZE 32
/* The protocol's version, a command, and its three arguments. */
#define REQUEST "1\0jcmd\0Compiler.perfmap\0\0"
#define COUNTERS_MAGIC "\xca\xfe\xc0\xc0"
#define FIRST_COUNTER_AT 24

bool jvm_init(struct jvm *jvm, const char *proc, uint32_t pid)
{
	struct proc_status task;
	if (!proc_read_status(proc, pid, 0, &task))
		return false;
	CLEANUP(freep) char *folder = must_format("%s/%u/root/tmp", proc, pid);
	*jvm = (struct jvm){ .proc = proc,
			     .pid = pid,
			     .inner_pid = task.inner_pid,
			     .tmp_fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
			     .socket = -1 };
	return jvm->tmp_fd >= 0;
}

static const char *name_with_pid(const struct jvm *jvm, const char *prefix, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%s%u", prefix, jvm->inner_pid);
	return name;
}

static void remove_trigger(struct jvm *jvm)
{
	char name[NAME_SIZE];
	if (jvm->has_trigger)
		unlinkat(jvm->tmp_fd, name_with_pid(jvm, ".attach_pid", name), 0);
	jvm->has_trigger = false;
}

static bool has_thread(const struct jvm *jvm, const char *name)
{
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	proc_list(&threads, "%s/%u/task", jvm->proc, jvm->pid);
	char comm[COMM_SIZE];
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (proc_read_comm(jvm->proc, jvm->pid, *tid, comm) &&
		    strncmp(comm, name, COMM_SIZE - 1) == 0)
			return true;
	}
	return false;
}

void jvm_deinit(struct jvm *jvm)
{
	/* A JVM that has yet to take the signal still needs the file. */
	if (jvm->has_trigger &&
	    (has_thread(jvm, "Attach Listener") || !has_thread(jvm, "Signal Dispatcher")))
		remove_trigger(jvm);
	closep(&jvm->socket);
	closep(&jvm->tmp_fd);
	buffer_deinit(&jvm->answer);
}

bool jvm_counters_allow_attach(struct span counters)
{
	struct cursor c = cursor_over(counters, false);
	char magic[4];
	cursor_copy(&c, magic, sizeof(magic));
	if (memcmp(magic, COUNTERS_MAGIC, sizeof(magic)) != 0)
		return false;
	cursor_seek(&c, FIRST_COUNTER_AT);
	for (uint64_t at = cursor_u32(&c), size = 1; size && !c.overrun; at += size) {
		cursor_seek(&c, at);
		size = cursor_u32(&c);
		const uint32_t name_at = cursor_u32(&c);
		cursor_skip(&c, 2 * sizeof(uint32_t));
		const uint32_t value_at = cursor_u32(&c);
		cursor_seek(&c, at + name_at);
		if (strcmp(cursor_string(&c), "sun.rt.jvmCapabilities") == 0) {
			cursor_seek(&c, at + value_at);
			return cursor_u8(&c) == '1';
		}
	}
	return false;
}

/* Only the file that it has mapped is sure to be its own. */
static bool read_counters(const struct jvm *jvm, struct buffer *counters)
{
	CLEANUP(freep) char *maps_path = must_format("%s/%u/maps", jvm->proc, jvm->pid);
	CLEANUP(buffer_deinit) struct buffer maps = { 0 };
	succeeded(io_read_file(maps_path, MAX_MAPS_SIZE, &maps));
	char ending[NAME_SIZE];
	name_with_pid(jvm, "/", ending);
	for (char *rest = buffer_text(&maps); rest;) {
		const char *name = strstr(strsep(&rest, "\n"), "/hsperfdata_");
		if (!name || !ends_with(name, ending))
			continue;
		struct stat status;
		CLEANUP(closep)
		const int fd = io_open_regular(jvm->tmp_fd, name + 1, O_NOFOLLOW, &status);
		return fd >= 0 && succeeded(io_read_all(fd, name, MAX_COUNTERS_SIZE, counters));
	}
	return false;
}

static bool catches_quit(const struct jvm *jvm)
{
	struct proc_status task;
	return proc_read_status(jvm->proc, jvm->pid, 0, &task) &&
	       proc_has_signal(task.caught, SIGQUIT);
}

/* NULL if it is safe. */
static const char *why_not_signal(const struct jvm *jvm)
{
	struct proc_stat stat;
	CLEANUP(buffer_deinit) struct buffer counters = { 0 };
	if (!proc_read_stat(jvm->proc, jvm->pid, &stat) || stat.state == 'T')
		return "it is stopped";
	if (has_thread(jvm, "Attach Listener"))
		return "its socket in /tmp is gone, or closed to us";
	if (!has_thread(jvm, "Signal Dispatcher") || !catches_quit(jvm))
		return "it does not handle SIGQUIT";
	if (!read_counters(jvm, &counters))
		return "with no hsperfdata file, nothing shows that it takes requests; run jcmd on "
		       "it once";
	if (!jvm_counters_allow_attach(buffer_span(&counters)))
		return "it runs with -XX:+DisableAttachMechanism";
	return NULL;
}

/* It heeds only a file of its own user's. */
static bool make_trigger(struct jvm *jvm)
{
	struct proc_status task;
	char name[NAME_SIZE];
	name_with_pid(jvm, ".attach_pid", name);
	if (!proc_read_status(jvm->proc, jvm->pid, 0, &task))
		return false;
	CLEANUP(closep)
	const int fd = openat(jvm->tmp_fd, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	jvm->has_trigger = fd >= 0;
	return fd >= 0 && fchown(fd, task.file_uid, (gid_t)-1) == 0;
}

static enum jvm_progress fail(struct jvm *jvm, const char *problem)
{
	jvm->problem = problem;
	closep(&jvm->socket);
	jvm->socket = -1;
	return JVM_FAILED;
}

static enum jvm_progress wake_listener(struct jvm *jvm)
{
	const char *problem = why_not_signal(jvm);
	if (problem)
		return fail(jvm, problem);
	jvm->is_signalled = make_trigger(jvm) && kill((pid_t)jvm->pid, SIGQUIT) == 0;
	if (jvm->is_signalled)
		return JVM_PENDING;
	remove_trigger(jvm);
	return fail(jvm, "we may not signal it, or write to its /tmp");
}

/* The name is in a folder that anyone can write to, so no link is followed, and the peer checked.
 */
static int connect_to(const struct jvm *jvm)
{
	char name[NAME_SIZE];
	CLEANUP(closep)
	const int file = openat(jvm->tmp_fd, name_with_pid(jvm, ".java_pid", name),
				O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (file < 0 || fstat(file, &status) < 0 || !S_ISSOCK(status.st_mode))
		return -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct ucred peer;
	socklen_t size = sizeof(peer);
	if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	    peer.pid == (pid_t)jvm->pid)
		return fd;
	closep(&fd);
	return -1;
}

/* The answer is a status on a line, and what the command printed. */
static enum jvm_progress read_answer(struct jvm *jvm)
{
	ssize_t got = 0;
	while (jvm->answer.size < MAX_ANSWER_SIZE &&
	       (got = read(jvm->socket, buffer_reserve(&jvm->answer, KIB), KIB)) > 0)
		jvm->answer.size += (size_t)got;
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return JVM_PENDING;
	const char *answer = buffer_text(&jvm->answer);
	if (strstr(answer, "Unknown diagnostic command"))
		return fail(jvm, "it is older than Java 16");
	if (!starts_with(answer, "0\n"))
		return fail(jvm, "it refused; record as its own user");
	fail(jvm, NULL);
	return JVM_ANSWERED;
}

static enum jvm_progress advance(struct jvm *jvm)
{
	if (jvm->socket >= 0)
		return read_answer(jvm);
	jvm->socket = connect_to(jvm);
	if (jvm->socket < 0 && !jvm->is_signalled)
		return wake_listener(jvm);
	if (jvm->socket < 0)
		return jvm->has_trigger && has_thread(jvm, "Signal Dispatcher") ?
			       JVM_PENDING :
			       fail(jvm, "it no longer listens");
	remove_trigger(jvm);
	jvm->answer.size = 0;
	if (send(jvm->socket, REQUEST, sizeof(REQUEST), MSG_NOSIGNAL) != sizeof(REQUEST))
		return fail(jvm, "it refused; record as its own user");
	return JVM_PENDING;
}

enum jvm_progress jvm_request_map(struct jvm *jvm, int wait_ms)
{
	/* Nothing tells us when a socket appears. */
	const int step_ms = 5;
	const uint64_t deadline = monotonic_ns() + (uint64_t)wait_ms * NS_PER_MS;
	enum jvm_progress progress;
	while ((progress = advance(jvm)) == JVM_PENDING && monotonic_ns() < deadline)
		poll(&(struct pollfd){ .fd = jvm->socket, .events = POLLIN }, 1, step_ms);
	if (progress == JVM_PENDING)
		jvm->problem = "it did not answer";
	return progress;
}
