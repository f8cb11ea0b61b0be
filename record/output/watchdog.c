#include "record/output/watchdog.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libutil/os/background.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/os/signals.h"

#define PATIENCE_S 3
#define CHECK_MS 100

/* Our own converter may be at work without reading. */
static uint64_t progress(const struct watchdog *watchdog)
{
	struct timespec used = { 0 };
	clockid_t clock;
	if (watchdog->converter && clock_getcpuclockid(watchdog->converter, &clock) == 0)
		clock_gettime(clock, &used);
	return atomic_load(watchdog->written) + timespec_ns(used);
}

/* If not, it is we who are slow. */
static bool is_full(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) == 0;
}

static void *watch(void *context)
{
	const struct watchdog *watchdog = context;
	struct pollfd stop = { .fd = watchdog->stop_fd, .events = POLLIN };
	uint64_t last = progress(watchdog);
	/* By checks and not by the clock, which runs on while the whole job is stopped. */
	for (unsigned idle_ms = 0; poll(&stop, 1, CHECK_MS) <= 0;) {
		const uint64_t now = progress(watchdog);
		idle_ms = now == last && is_full(watchdog->fd) ? idle_ms + CHECK_MS : 0;
		last = now;
		if (idle_ms < PATIENCE_S * 1000 || !(watchdog->is_due || signals_terminations()))
			continue;
		log_problem("cannot write %s: its reader has been stalled for %d s, so the end of "
			    "the recording is lost",
			    watchdog->name, PATIENCE_S);
		log_problem("what it has taken still converts; a file as the output never stalls");
		_exit(program_failure_status());
	}
	return NULL;
}

void watchdog_start(struct watchdog *watchdog, const struct output *output,
		    const _Atomic uint64_t *written, bool is_due)
{
	if (output_is_file(output))
		return;
	*watchdog = (struct watchdog){ .name = output->name,
				       .fd = output->fd,
				       .converter = output->converter,
				       .written = written,
				       .is_due = is_due,
				       .stop_fd = eventfd(0, EFD_CLOEXEC) };
	watchdog->is_running =
		watchdog->stop_fd >= 0 && background_start(&watchdog->thread, watch, watchdog) == 0;
	if (!watchdog->is_running)
		closep(&watchdog->stop_fd);
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->is_running)
		return;
	eventfd_write(watchdog->stop_fd, 1);
	pthread_join(watchdog->thread, NULL);
	close(watchdog->stop_fd);
}
