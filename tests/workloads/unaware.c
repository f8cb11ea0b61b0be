/* unaware CASE COUNT: does what a tracer could upset, and fails if it notices one. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CHECK(condition)                                             \
	do {                                                         \
		if (!(condition)) {                                  \
			fprintf(stderr, "failed: %s\n", #condition); \
			_exit(1);                                    \
		}                                                    \
	} while (0)

static char **words;
static volatile sig_atomic_t handled;

static void *spin_for_ever(void *unused)
{
	for (;;)
		SPIN(1);
	return unused;
}

static void start(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, run, argument) == 0);
}

static void count_signal(int number)
{
	(void)number;
	handled++;
}

/* Real-time signals queue up, so each must arrive. */
static void signals(long count)
{
	signal(SIGRTMIN, count_signal);
	for (long i = 0; i < count; i++)
		CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }) == 0);
	CHECK(handled == count);
}

/* A wait that a handler has ended must not be made again, whichever stack the handler ran on. */
static void wakes(long count)
{
	static char room[1 << 16];
	CHECK(sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL) == 0);
	sigset_t usual, blocked;
	sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, &usual);
	const int epoll = epoll_create1(0);
	for (long i = 0; i < count; i++) {
		const struct sigaction action = { .sa_handler = count_signal,
						  .sa_flags = i & 2 ? SA_ONSTACK : 0 };
		CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
		struct epoll_event event;
		const int result = i & 1 ? epoll_pwait(epoll, &event, 1, 1000, &usual) :
					   ppoll(NULL, 0, &(struct timespec){ 1, 0 }, &usual);
		CHECK(result < 0 && errno == EINTR && handled == i + 1);
	}
}

static void children(long count)
{
	for (long i = 0; i < count; i++) {
		int status;
		const pid_t child = fork();
		if (child == 0) {
			raise(SIGSTOP);
			_exit((int)(i % 100));
		}
		CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) &&
		      WSTOPSIG(status) == SIGSTOP);
		kill(child, SIGCONT);
		CHECK(waitpid(child, &status, WUNTRACED) == child && WIFEXITED(status) &&
		      WEXITSTATUS(status) == i % 100);
	}
}

/* The program after COUNT must succeed each time. system() and popen() use vfork too. */
static void spawns(long count)
{
	for (long i = 0; i < count; i++) {
		int status;
		const pid_t child = vfork(); /* NOLINT(*vfork): it is what we test. */
		if (child == 0) {
			execv(words[3], words + 3);
			_exit(99);
		}
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
}

static void is_root(long count)
{
	CHECK(count == 7 && geteuid() == 0 && getenv("HOME"));
}

static void *exec_again(void *left)
{
	SPIN(1);
	execl("/proc/self/exe", words[0], words[1], (char *)left, (char *)NULL);
	CHECK(!"exec");
	return NULL;
}

static void execs(long count)
{
	static char left[32];
	if (!count)
		return;
	snprintf(left, sizeof(left), "%ld", count - 1);
	start(spin_for_ever, NULL);
	start(exec_again, left);
	spin_for_ever(NULL);
}

static void filtered(long count)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0);
	for (long i = 0; i < count; i++)
		CHECK(usleep(1) == 0);
}

static long switches(void)
{
	struct rusage used;
	getrusage(RUSAGE_THREAD, &used);
	return used.ru_nvcsw;
}

/* A thread that is never woken in its wait cannot have had its timeout begun anew. */
static void *wait_it_out(void *slept)
{
	struct epoll_event event;
	const int poller = epoll_create1(0);
	const long before = switches();
	CHECK(epoll_wait(poller, &event, 1, 300) == 0);
	*(long *)slept = switches() - before;
	return NULL;
}

/* A sample on the way in or out stops a thread once, and has it sleep once more. */
static void idles(long count)
{
	static long slept[1000];
	static pthread_t threads[1000];
	start(spin_for_ever, NULL);
	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, wait_it_out, &slept[i]) == 0);
	long total = 0;
	for (long i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		total += slept[i];
	}
	CHECK(total < 2 * count);
}

static void *doze_for_ever(void *unused)
{
	for (;;)
		usleep(4000);
	return unused;
}

static void crowd(long count)
{
	for (long i = 0; i < count; i++)
		start(doze_for_ever, NULL);
	spin_for_ever(NULL);
}

/* One write of so many bytes to standard output. It says how many the call took. */
static void writes(long count)
{
	unsigned char *bytes = malloc(count);
	for (long i = 0; i < count; i++)
		bytes[i] = (unsigned char)(i % 251);
	signal(SIGUSR1, count_signal);
	fprintf(stderr, "pid %d\n", getpid());
	const long done = write(STDOUT_FILENO, bytes, count);
	fprintf(stderr, "wrote %ld %d\n", done, handled);
	free(bytes);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} cases[] = {
		{ "signals", signals }, { "children", children }, { "spawns", spawns },
		{ "is-root", is_root }, { "execs", execs },	  { "filtered", filtered },
		{ "idles", idles },	{ "writes", writes },	  { "crowd", crowd },
		{ "wakes", wakes },
	};
	words = argv;
	for (size_t i = 0; argc >= 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run(strtol(argv[2], NULL, 10));
			return 0;
		}
	}
	return 2;
}
