/*
 * V8 answers the switch that --jit sets with a perf map, but also with an empty log in its working
 * folder for each thread that runs JavaScript. No switch that Node.js accepts prevents that, so we
 * remove the logs.
 */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/capture/runtimes/runtime.h"
#include "record/capture/runtimes/switches.h"
#include "record/os/proc.h"

#define FIRST_INTERVAL (25 * NS_PER_MS)
#define LONGEST_INTERVAL (2 * NS_PER_S)
#define MAX_ARGUMENTS_SIZE (4 * MIB)
#define LOG_HEAD_SIZE (16 * KIB)

struct logger {
	uint32_t pid;
	uint32_t inner_pid;
	int folder_fd; /* Where it worked when we last asked. */
	bool is_users; /* Its command line asks for a log. */
	uint64_t due;
	uint64_t interval;
};

struct v8_logs {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table by_pid;
};

static struct v8_logs *logs_of(const struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct v8_logs, runtime);
}

static bool holds(struct span bytes, const char *text, size_t size)
{
	return bytes.size && memmem(bytes.data, bytes.size, text, size);
}

#define HOLDS(bytes, literal) holds(bytes, literal, sizeof(literal) - 1)

static bool asks_for_log(const char *proc, uint32_t pid)
{
	CLEANUP(freep) char *path = must_format("%s/%u/cmdline", proc, pid);
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(io_read_file(path, MAX_ARGUMENTS_SIZE, &text));
	const struct span words = buffer_span(&text);
	/* What follows the script's name is the script's, as in "app.js --log-level". */
	size_t end = words.size ? strlen(buffer_text(&text)) : 0;
	while (end + 1 < words.size && words.data[end + 1] == '-')
		end += 1 + strlen((const char *)words.data + end + 1);
	const struct span options = { text.data, MIN(end + 1, words.size) };
	return HOLDS(words, "\0--prof\0") || HOLDS(options, "\0--log");
}

/* For a process that was gone before we could read its command line. */
static bool has_content(int folder_fd, const char *name)
{
	uint8_t head[LOG_HEAD_SIZE];
	struct span text = { head, 0 };
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(folder_fd, name, O_NOFOLLOW, &status);
	return fd < 0 || !succeeded(io_read_at(fd, name, 0, head, sizeof(head), &text.size)) ||
	       HOLDS(text, "\ncode-creation,") || HOLDS(text, "\nshared-library,");
}

static void sweep(const struct logger *logger)
{
	const int fd = openat(logger->folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		closep(&fd);
		return;
	}
	CLEANUP(freep) char *pattern = must_format("isolate-0x*-%u-v8.log", logger->inner_pid);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (fnmatch(pattern, entry->d_name, 0) == 0 && !has_content(fd, entry->d_name))
			unlinkat(fd, entry->d_name, 0);
	}
	closedir(folder);
}

static int open_working_folder(const char *proc, uint32_t pid)
{
	CLEANUP(freep) char *path = must_format("%s/%u/cwd", proc, pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void tidy(const struct v8_logs *logs, struct logger *logger)
{
	if (logger->is_users)
		return;
	sweep(logger);
	const int now_fd = open_working_folder(logs->host->proc, logger->pid);
	struct stat before, now;
	if (now_fd < 0)
		return;
	const bool has_moved = fstat(logger->folder_fd, &before) < 0 || fstat(now_fd, &now) < 0 ||
			       !is_same_inode(&before, &now);
	closep(&logger->folder_fd);
	logger->folder_fd = now_fd;
	if (has_moved)
		sweep(logger);
}

/* Its own name shows Node.js before it can change its folder; any other name, its code. */
static bool may_be_v8(const struct mapped_code *code)
{
	return starts_with(basename(code->mmap->path), "node") ||
	       mmap_path_is_anonymous(code->mmap->path);
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct v8_logs *logs = logs_of(self);
	const char *proc = logs->host->proc;
	const uint32_t pid = code->mmap->pid;
	if (!may_be_v8(code) || !table_find(&logs->host->asked, key_number(pid)) ||
	    table_find(&logs->by_pid, key_number(pid)))
		return;
	struct proc_status task = { .inner_pid = pid };
	proc_read_status(proc, pid, 0, &task);
	struct logger logger = { .pid = pid,
				 .inner_pid = task.inner_pid,
				 .folder_fd = open_working_folder(proc, pid),
				 .is_users = asks_for_log(proc, pid),
				 .interval = FIRST_INTERVAL };
	if (logger.folder_fd < 0)
		logger.folder_fd = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	*(struct logger *)table_ensure(&logs->by_pid, key_number(pid)) = logger;
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct v8_logs *logs = logs_of(self);
	struct logger *logger = table_find(&logs->by_pid, key_number(pid));
	if (!logger)
		return;
	tidy(logs, logger);
	closep(&logger->folder_fd);
	table_remove(&logs->by_pid, key_number(pid));
}

static void poll_all(struct runtime *self)
{
	struct v8_logs *logs = logs_of(self);
	const uint64_t now = monotonic_ns();
	for (uint32_t i = 0; i < logs->by_pid.count; i++) {
		struct logger *logger = table_value(&logs->by_pid, i);
		if (now < logger->due)
			continue;
		tidy(logs, logger);
		logger->due = now + logger->interval;
		logger->interval = MIN(2 * logger->interval, LONGEST_INTERVAL);
	}
}

static uint64_t polled_until(const struct runtime *self)
{
	return logs_of(self)->by_pid.count ? monotonic_ns() : UINT64_MAX;
}

static void destroy(struct runtime *self)
{
	table_deinit(&logs_of(self)->by_pid);
	free(logs_of(self));
}

struct runtime *v8_logs_create(const struct runtime_host *host)
{
	if (!host->jit || !switches_are_set())
		return NULL;
	struct v8_logs *logs = must_calloc(1, sizeof(*logs));
	logs->runtime = (struct runtime){ .mapped = mapped,
					  .ended = ended,
					  .poll = poll_all,
					  .polled_until = polled_until,
					  .destroy = destroy };
	logs->host = host;
	table_init(&logs->by_pid, sizeof(struct logger));
	return &logs->runtime;
}
