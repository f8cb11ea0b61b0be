/*
 * Does what its arguments say, in order, for the recorder's tests. Each step is WORD or WORD=VALUE.
 * Steps that a test must wait for say a line; "pause" waits for one.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifndef VARIANT
#define VARIANT 0
#endif

volatile int watched = VARIANT;
static char **rest; /* The steps that are still to come. */
static pthread_t threads[4096];
static int thread_count;
static sem_t gate;

static void say(const char *word, long number)
{
	printf("%s %ld\n", word, number);
	fflush(stdout);
}

static void must(int ok)
{
	if (!ok) {
		perror("puppet");
		exit(99);
	}
}

static void pause_for_line(const char *unused)
{
	say("paused", getpid());
	for (char byte = 0; byte != '\n' && read(0, &byte, 1) == 1;)
		continue;
}

KEEP static void spin(const char *ms)
{
	SPIN(atoi(ms));
}

/* Keeps 32 KB of stack that changes all the time and does not compress. */
KEEP static void churn(const char *ms)
{
	volatile uint64_t noise[4096];
	uint64_t state = 1;
	for (const uint64_t end = thread_cpu_ns() + atoi(ms) * 1000000ull; thread_cpu_ns() < end;) {
		for (int i = 0; i < 4096; i++)
			noise[i] = state = state * 6364136223846793005u + 1442695040888963407u;
	}
}

KEEP static void hit(const char *count)
{
	for (int i = atoi(count); i > 0; i--)
		watched = i;
}

static void touch(const char *count)
{
	const long size = atol(count) * getpagesize();
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (long at = 0; at < size; at += getpagesize())
		((volatile char *)pages)[at] = 1;
	say("touched", (long)pages);
}

static void *gated_thread(void *unused)
{
	sem_wait(&gate);
	touch("3");
	return NULL;
}

static void *spinning_thread(void *ms)
{
	spin(ms);
	return NULL;
}

static void start_thread(void *(*run)(void *), const void *argument)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 * 1024);
	pthread_t *slot = &threads[__atomic_fetch_add(&thread_count, 1, __ATOMIC_SEQ_CST)];
	must(pthread_create(slot, &small, run, (void *)argument) == 0);
}

static void *spawner(void *count)
{
	for (int i = 0; i < atoi(count); i++) {
		start_thread(gated_thread, NULL);
		usleep(100);
	}
	return NULL;
}

/* Three threads each start this many, which touch three pages once the gate is open. */
static void spawn(const char *count)
{
	pthread_t spawners[3];
	say("spawning", getpid());
	for (int i = 0; i < 3; i++)
		must(pthread_create(&spawners[i], NULL, spawner, (void *)count) == 0);
	for (int i = 0; i < 3; i++)
		pthread_join(spawners[i], NULL);
}

/* If they are few, each must be seen, and so outlasts a time slice for which a recorder waits. */
static void busy_threads(const char *count)
{
	for (int i = atoi(count); i > 0; i--)
		start_thread(spinning_thread, atoi(count) < 10 ? "30" : "5");
}

static void join(const char *unused)
{
	for (int i = 0; i < thread_count; i++)
		sem_post(&gate);
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
}

static void run_steps(void);

static void *go_on(void *unused)
{
	run_steps();
	exit(0);
}

static void leave_main_thread(const char *unused)
{
	start_thread(go_on, NULL);
	pthread_exit(NULL);
}

static void child_spins(const char *ms)
{
	if (fork() == 0) {
		spin(ms);
		_exit(0);
	}
	wait(NULL);
}

static void map_code(const char *count)
{
	const int fd = open("/proc/self/exe", O_RDONLY);
	for (int i = atoi(count); i > 0; i--)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
	close(fd);
}

static void run_from_memory(const char *unused)
{
	const int copy = memfd_create("copy", 0);
	must(sendfile(copy, open("/proc/self/exe", O_RDONLY), NULL, 1 << 30) > 0);
	fexecve(copy, rest - 1, environ);
	must(0);
}

static void generate_code(const char *unused)
{
	must(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	     MAP_FAILED);
}

static void write_map(const char *text, int flags)
{
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	const int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);
	must(write(fd, text, strlen(text)) >= 0 && close(fd) == 0);
}

static void append_to_map(const char *text)
{
	write_map(text, O_APPEND);
}

static void rewrite_map(const char *text)
{
	write_map(text, O_TRUNC);
}

static void doze(const char *ms)
{
	usleep(atoi(ms) * 1000);
}

static void bounce(const char *count)
{
	int there[2], back[2];
	must(pipe(there) == 0 && pipe(back) == 0);
	const int is_child = fork() == 0;
	for (int i = atoi(count); i > 0; i--) {
		char byte = 0;
		must(is_child ? read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1 :
				write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
	}
	if (is_child)
		_exit(0);
	wait(NULL);
}

static void rename_self(const char *name)
{
	pthread_setname_np(pthread_self(), name);
}

/* <sys/prctl.h> needs headers that a 32-bit build may lack. */
int prctl(int option, ...);
#define PR_SET_DUMPABLE 4

static void hide(const char *unused)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void count_signal(int number)
{
	must(write(1, "signal\n", 7) == 7);
}

static void catch_signals(const char *unused)
{
	signal(SIGINT, count_signal);
	signal(SIGTERM, count_signal);
	signal(SIGHUP, count_signal);
	signal(SIGQUIT, count_signal);
}

static void run_steps(void)
{
	static const struct {
		const char *word;
		void (*run)(const char *value);
	} steps[] = {
		{ "pause", pause_for_line },
		{ "spin", spin },
		{ "churn", churn },
		{ "hit", hit },
		{ "touch", touch },
		{ "spawn", spawn },
		{ "busy", busy_threads },
		{ "join", join },
		{ "child", child_spins },
		{ "leave", leave_main_thread },
		{ "map", map_code },
		{ "memfd", run_from_memory },
		{ "jit", generate_code },
		{ "append", append_to_map },
		{ "rewrite", rewrite_map },
		{ "doze", doze },
		{ "bounce", bounce },
		{ "name", rename_self },
		{ "hide", hide },
		{ "catch", catch_signals },
	};
	while (*rest) {
		char *value = *rest++;
		const char *word = strsep(&value, "=");
		size_t i = 0;
		while (strcmp(steps[i].word, word) != 0)
			must(++i < sizeof(steps) / sizeof(steps[0]));
		steps[i].run(value);
	}
}

int main(int argc, char **argv)
{
	sem_init(&gate, 0, 0);
	rest = argv + 1;
	run_steps();
	return 0;
}
