/* Waits in known ways, and prints how long each really took: waits CASE. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static _Atomic int has_lock;

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

#define TIMED(function)                                                            \
	do {                                                                       \
		const uint64_t start_ = now();                                     \
		function();                                                        \
		printf(#function " %llu\n", (unsigned long long)(now() - start_)); \
	} while (0)

KEEP void on_sleep(void)
{
	usleep(500000);
}

KEEP void on_mutex(void)
{
	pthread_mutex_lock(&lock);
}

KEEP void on_pipe(void)
{
	char byte;
	if (read(ends[0], &byte, 1) != 1)
		_exit(1);
}

KEEP void *waiter(void *argument)
{
	TIMED(on_mutex);
	has_lock = 1;
	TIMED(on_pipe);
	return argument;
}

KEEP void on_short_sleeps(void)
{
	for (int i = 0; i < 1000; i++)
		usleep(1);
}

KEEP void on_long_sleep(uint64_t ns)
{
	usleep((useconds_t)(ns / 1000));
}

KEEP void *spinner(void *argument)
{
	SPIN(150);
	return argument;
}

static void *exec_self(void *argument)
{
	usleep(200000);
	execl("/proc/self/exe", "waits", "doze", (char *)NULL);
	return argument;
}

KEEP int main(int argc, char **argv)
{
	const char *name = argc == 2 ? argv[1] : "";
	pthread_t thread;
	if (strcmp(name, "three") == 0) {
		pthread_mutex_lock(&lock);
		if (pipe(ends) < 0 || pthread_create(&thread, NULL, waiter, NULL))
			return 1;
		TIMED(on_sleep);
		usleep(100000);
		pthread_mutex_unlock(&lock);
		while (!has_lock)
			usleep(1000);
		usleep(400000);
		return write(ends[1], "", 1) != 1 || pthread_join(thread, NULL);
	}
	if (strcmp(name, "many") == 0) {
		const uint64_t start = now();
		on_short_sleeps();
		on_long_sleep(2 * (now() - start) + 300000000);
		return 0;
	}
	if (strcmp(name, "preempted") == 0) {
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(sched_getcpu(), &one);
		if (sched_setaffinity(0, sizeof(one), &one) < 0 ||
		    pthread_create(&thread, NULL, spinner, NULL))
			return 1;
		pthread_setname_np(thread, "spinner");
		spinner(NULL);
		return pthread_join(thread, NULL);
	}
	if (strcmp(name, "doze") == 0)
		return usleep(1000);
	if (strcmp(name, "exec") == 0 && pthread_create(&thread, NULL, exec_self, NULL))
		return 1;
	on_long_sleep(UINT64_C(60000000000));
	return 0;
}
