/* The benchmark's small workloads: loads CASE NUMBER. Each timed one prints its nanoseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void count_to(long limit)
{
	for (long i = 0; i < limit; i++)
		__asm__ volatile("" : "+r"(i));
}

static void on_all_cpus(void (*run)(long number), long number)
{
	for (long cpus = sysconf(_SC_NPROCESSORS_ONLN); cpus > 0; cpus--) {
		if (fork() == 0) {
			run(number);
			exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

static void keep_cpus_busy(long turns)
{
	on_all_cpus(count_to, turns);
}

/* Prints the time in which it did not run. Unlike its speed, that is not up to the host. */
static void add_up_pauses(long duration)
{
	long long lost = 0;
	for (long long then = now(), end = then + duration; then < end;) {
		const long long pause = now() - then;
		then += pause;
		lost += pause > 1000 ? pause : 0;
	}
	printf("%lld\n", lost);
}

static void add_up_pauses_on_all_cpus(long duration)
{
	on_all_cpus(add_up_pauses, duration);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void count_among_idle(long turns)
{
	for (int i = 0; i < 160; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL);
	count_to(turns);
}

/* Prints each pause in which the thread was stopped, and not only preempted. */
static void note_stops(long count)
{
	struct rusage before, after;
	getrusage(RUSAGE_SELF, &before);
	for (long long then = now(); count > 0;) {
		const long long pause = now() - then;
		then += pause;
		if (pause < 5000)
			continue;
		getrusage(RUSAGE_SELF, &after);
		if (after.ru_nvcsw != before.ru_nvcsw && count--)
			printf("%lld\n", pause);
		before = after;
		then = now();
	}
}

/* On one CPU: across two it can take five times as long, and a profiler sways where it runs. */
static void ping_pong(long turns)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	int there[2], back[2];
	if (sched_setaffinity(0, sizeof(one), &one) < 0 || pipe(there) < 0 || pipe(back) < 0)
		_exit(1);
	const pid_t child = fork();
	for (char byte = 0; turns > 0; turns--) {
		if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1 :
			    read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
			_exit(1);
	}
	if (!child)
		_exit(0);
	wait(NULL);
}

static void fork_many(long count)
{
	for (; count > 0; count--) {
		if (fork() == 0) {
			execl("/bin/true", "true", (char *)NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

static void map_many(long count)
{
	const int self = open("/proc/self/exe", O_RDONLY);
	for (; count > 0; count--) {
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED)
			_exit(1);
		count_to(30000);
	}
}

/* Prints the command's CPU time, so that a recorder's own can be told from it. */
static int account(char **command)
{
	const pid_t child = fork();
	if (child == 0) {
		execvp(command[0], command);
		_exit(127);
	}
	int status;
	struct rusage used;
	if (wait4(child, &status, 0, &used) < 0)
		return 1;
	printf("%lld\n", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000LL +
				 (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000LL);
	return status != 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long number);
	} cases[] = { { "busy", keep_cpus_busy }, { "count", count_to },
		      { "stops", note_stops },	  { "among-idle", count_among_idle },
		      { "ping-pong", ping_pong }, { "fork", fork_many },
		      { "map", map_many },	  { "pauses", add_up_pauses_on_all_cpus } };
	if (argc > 2 && strcmp(argv[1], "account") == 0)
		return account(argv + 2);
	for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		const long long start = now();
		cases[i].run(strtol(argv[2], NULL, 10));
		printf("%lld\n", now() - start);
		return 0;
	}
	return 2;
}
