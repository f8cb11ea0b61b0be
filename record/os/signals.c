#include "record/os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "libutil/os/keypress.h"

/* SIGPIPE and SIGXFSZ are caught and dropped, so that the write fails instead. */
static const int caught[] = {
	SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR2, SIGPIPE, SIGXFSZ
};

static struct sigaction found_actions[ARRAY_SIZE(caught)];
static sigset_t found_mask;
static atomic_uint terminations;
static int queue[2] = { -1, -1 };

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)context;
	const int errnum = errno;
	const uint8_t bytes[] = { (uint8_t)number, info->si_code == SI_KERNEL };
	if (number == SIGINT)
		keypress_end_if_second(number);
	if (number == SIGTERM || number == SIGHUP)
		atomic_fetch_add(&terminations, 1);
	if (number != SIGPIPE && number != SIGXFSZ) {
		/* If the pipe is full, the reader is awake already. */
		const ssize_t written = write(queue[1], bytes, sizeof(bytes));
		(void)written;
	}
	errno = errnum;
}

struct error *signals_catch(void)
{
#ifdef __SANITIZE_THREAD__
	/* gcc 12's TSan loses a signal that comes just as a thread starts its first wait. */
	poll(NULL, 0, 0);
#endif
	if (pipe2(queue, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_from_errno(errno, "cannot make a pipe");
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		sigaction(caught[i], NULL, &found_actions[i]);
		const bool under_nohup =
			caught[i] == SIGHUP && found_actions[i].sa_handler == SIG_IGN;
		if (!under_nohup)
			sigaction(caught[i], &action, NULL);
		sigaddset(&set, caught[i]);
	}
	sigprocmask(SIG_UNBLOCK, &set, &found_mask);
	return NULL;
}

void signals_hear_stops(void)
{
	struct sigaction action;
	sigaction(SIGCHLD, NULL, &action);
	action.sa_flags &= ~SA_NOCLDSTOP;
	sigaction(SIGCHLD, &action, NULL);
}

void signals_restore(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaction(caught[i], &found_actions[i], NULL);
	sigprocmask(SIG_SETMASK, &found_mask, NULL);
}

unsigned signals_terminations(void)
{
	return atomic_load(&terminations);
}

int signals_fd(void)
{
	return queue[0];
}

bool signals_next(struct signal_event *event)
{
	uint8_t bytes[2];
	if (read(queue[0], bytes, sizeof(bytes)) != sizeof(bytes))
		return false;
	*event = (struct signal_event){ bytes[0], bytes[1] };
	return true;
}
