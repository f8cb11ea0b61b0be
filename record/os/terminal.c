#include "record/os/terminal.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "libutil/os/io.h"

void terminal_watch_init(struct terminal_watch *watch)
{
	watch->fd = isatty(STDERR_FILENO) ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
	if (watch->fd >= 0 && inotify_add_watch(watch->fd, "/proc/self/fd/2", IN_MODIFY) < 0)
		terminal_watch_deinit(watch);
}

void terminal_watch_deinit(struct terminal_watch *watch)
{
	closep(&watch->fd);
	watch->fd = -1;
}

/* The kernel merges like events, so one read takes them all. */
static bool take_writes(const struct terminal_watch *watch)
{
	struct inotify_event event;
	return watch->fd >= 0 && read(watch->fd, &event, sizeof(event)) > 0;
}

bool terminal_is_quiet(struct terminal_watch *watch)
{
	if (take_writes(watch))
		terminal_watch_deinit(watch);
	return watch->fd >= 0;
}

void terminal_forget_writes(const struct terminal_watch *watch)
{
	take_writes(watch);
}
