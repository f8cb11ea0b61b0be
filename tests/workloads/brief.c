/*
 * Tasks that live for about a period: `brief threads|processes COUNT`.
 * Each spends 0.5 ms in early() and then 0.9 ms in late(), by its own clock.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) void spin_us(uint64_t us)
{
	for (const uint64_t end = thread_cpu_ns() + us * 1000; thread_cpu_ns() < end;) {
		for (int turn = 0; turn < 50000; turn++)
			__asm__ volatile("" : "+r"(turn));
	}
}

KEEP static void early(void)
{
	spin_us(500);
}

KEEP static void late(void)
{
	spin_us(900);
}

static void *task(void *unused)
{
	early();
	late();
	return NULL;
}

int main(int argc, char **argv)
{
	printf("paused %d\n", getpid());
	fflush(stdout);
	getchar();
	for (int i = atoi(argv[2]); i > 0; i--) {
		pthread_t thread;
		if (strcmp(argv[1], "threads") == 0) {
			pthread_create(&thread, NULL, task, NULL);
			pthread_join(thread, NULL);
		} else if (fork() == 0) {
			task(NULL);
			_exit(0);
		} else {
			wait(NULL);
		}
	}
	return 0;
}
