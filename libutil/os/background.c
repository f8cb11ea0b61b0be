#include "libutil/os/background.h"

#include <sched.h>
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

size_t background_spare_cpus(void)
{
	cpu_set_t cpus;
	/* It fails if the machine has more CPUs than the set. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) - 1 :
								CPU_SETSIZE;
}
