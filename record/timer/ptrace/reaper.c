#include "record/timer/ptrace/reaper.h"

#include <sys/wait.h>
#include <time.h>

#include "libutil/os/background.h"

#define INTERVAL (100 * NS_PER_MS)

enum tracee_news tracee_peek(uint32_t tid, int *status)
{
	siginfo_t info = { 0 };
	/* A tracer hears of stops without asking for them. */
	if (waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		return IS_NOT_OURS;
	*status = info.si_status;
	return !info.si_pid ? NO_NEWS : info.si_code == CLD_TRAPPED ? HAS_STOPPED : HAS_DIED;
}

void tracee_acknowledge_stop(uint32_t tid)
{
	waitid(P_PID, tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
}

void tracee_reap(uint32_t tid)
{
	waitpid((pid_t)tid, NULL, WNOHANG | __WALL);
}

void reaper_init(struct reaper *reaper)
{
	*reaper = (struct reaper){ .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&reaper->ending, &attributes);
	pthread_condattr_destroy(&attributes);
	table_init(&reaper->tids, 0);
}

void reaper_deinit(struct reaper *reaper)
{
	pthread_mutex_lock(&reaper->lock);
	reaper->should_end = true;
	pthread_cond_signal(&reaper->ending);
	pthread_mutex_unlock(&reaper->lock);
	if (reaper->is_started)
		pthread_join(reaper->thread, NULL);
	pthread_cond_destroy(&reaper->ending);
	table_deinit(&reaper->tids);
}

static void *keep_watch(void *context)
{
	struct reaper *reaper = context;
	pthread_mutex_lock(&reaper->lock);
	while (!reaper->should_end) {
		const uint64_t until = monotonic_ns() + INTERVAL;
		const struct timespec time = { (time_t)(until / NS_PER_S),
					       (long)(until % NS_PER_S) };
		pthread_cond_timedwait(&reaper->ending, &reaper->lock, &time);
		for (uint32_t i = 0; i < reaper->tids.count; i++) {
			const uint32_t tid = (uint32_t)table_key(&reaper->tids, i)->low;
			int status;
			if (tracee_peek(tid, &status) == HAS_DIED)
				tracee_reap(tid);
		}
	}
	pthread_mutex_unlock(&reaper->lock);
	return NULL;
}

void reaper_watch(struct reaper *reaper, uint32_t tid)
{
	pthread_mutex_lock(&reaper->lock);
	table_intern(&reaper->tids, key_number(tid));
	pthread_mutex_unlock(&reaper->lock);
	if (!reaper->is_started)
		reaper->is_started = background_start(&reaper->thread, keep_watch, reaper) == 0;
}

void reaper_forget(struct reaper *reaper, uint32_t tid)
{
	pthread_mutex_lock(&reaper->lock);
	table_remove(&reaper->tids, key_number(tid));
	pthread_mutex_unlock(&reaper->lock);
}
