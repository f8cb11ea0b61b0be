#include "libutil/os/background.h"

#include <signal.h>

int background_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t blocked, before;
	sigfillset(&blocked);
	/* A fault is the thread's own, and would pass over its handler if it were blocked. */
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	const int errnum = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum;
}
