/* shares MODE MS: uses about so much CPU time, and prints what each of its functions took of it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define US 1000
#define MS 1000000
#define THREADS 8

static uint64_t used[THREADS];
static uint64_t budget;

#define TURNS(count)                                  \
	for (int turn_ = 0; turn_ < (count); turn_++) \
	__asm__ volatile("" : "+r"(turn_))

/* Repeats the statement for so long, by the thread's own clock, and books the time. */
#define PART(name, index, ns, statement)                                        \
	static KEEP void *name(void *unused)                                    \
	{                                                                       \
		const uint64_t from = thread_cpu_ns();                          \
		uint64_t now;                                                   \
		do {                                                            \
			statement;                                              \
		} while ((now = thread_cpu_ns()) < from + (ns));                \
		__atomic_fetch_add(&used[index], now - from, __ATOMIC_RELAXED); \
		return unused;                                                  \
	}

PART(sleeps, 3, 0, usleep(200))

static void nap(void)
{
	TURNS(400000);
	sleeps(NULL);
}

static uint64_t wall_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

PART(computes, 0, 700 * US, TURNS(100000))
PART(calls, 1, 400 * US, for (int i = 0; i < 200; i++) syscall(SYS_getppid))
PART(naps, 2, 200 * US, nap())
PART(brief, 1, 700 * US, TURNS(100000))
PART(early, 0, 0, while (wall_ns() % (500 * US) < 150 * US) continue)
PART(late, 1, 0, while (wall_ns() % (500 * US) >= 150 * US) continue)
#define WORKER(n) PART(worker_##n, n, budget *((n) + 1) / 36, TURNS(1000000))
WORKER(0)
WORKER(1)
WORKER(2)
WORKER(3)
WORKER(4)
WORKER(5)
WORKER(6)
WORKER(7)

static void mixed(void)
{
	computes(NULL);
	calls(NULL);
	naps(NULL);
}

static void busy_threads(void)
{
	void *(*const workers[THREADS])(void *) = { worker_0, worker_1, worker_2, worker_3,
						    worker_4, worker_5, worker_6, worker_7 };
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, workers[i], NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void short_thread(void)
{
	pthread_t thread;
	computes(NULL);
	pthread_create(&thread, NULL, brief, NULL);
	pthread_join(thread, NULL);
}

static void short_process(void)
{
	static uint64_t *shared;
	if (!shared)
		shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	computes(NULL);
	if (fork() == 0) {
		brief(NULL);
		*shared = used[1];
		_exit(0);
	}
	wait(NULL);
	used[1] = *shared;
}

/* In step with a tick of 2,000 Hz. */
static void periodic(void)
{
	early(NULL);
	late(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*round)(void);
		const char *parts[THREADS];
	} modes[] = {
		{ "mixed", mixed, { "computes", "calls", "naps", "sleeps" } },
		{ "short-threads", short_thread, { "computes", "brief" } },
		{ "short-processes", short_process, { "computes", "brief" } },
		{ "periodic", periodic, { "early", "late" } },
		{ "busy-threads",
		  busy_threads,
		  { "worker_0", "worker_1", "worker_2", "worker_3", "worker_4", "worker_5",
		    "worker_6", "worker_7" } },
	};
	for (size_t m = 0; argc == 3 && m < sizeof(modes) / sizeof(modes[0]); m++) {
		if (strcmp(argv[1], modes[m].name) != 0)
			continue;
		budget = strtoull(argv[2], NULL, 10) * MS;
		for (uint64_t total = 0; total < budget * 99 / 100;) {
			modes[m].round();
			total = 0;
			for (int i = 0; i < THREADS; i++)
				total += used[i];
		}
		for (int i = 0; i < THREADS && modes[m].parts[i]; i++)
			printf("%s %llu\n", modes[m].parts[i], (unsigned long long)used[i]);
		return 0;
	}
	return 2;
}
