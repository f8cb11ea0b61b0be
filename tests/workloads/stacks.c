/* Burns CPU time under a known chain of callers: stacks CASE. Each case ends in leaf(). */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#ifndef MILLISECONDS
#define MILLISECONDS 60
#endif
#define TOUCH(memory) __asm__ volatile("" : : "r"(memory) : "memory")

KEEP void leaf(void)
{
	SPIN(MILLISECONDS);
}

KEEP void middle(void)
{
	leaf();
}

KEEP void plain(void)
{
	middle();
}

KEEP void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
	TOUCH(depth);
}

KEEP void deep(void)
{
	recurse(1000);
}

KEEP void huge_frame(void)
{
	char room[100 * 1024];
	memset(room, 1, sizeof(room));
	TOUCH(room);
	leaf();
}

KEEP void untouched(void)
{
	char room[32 * 1024];
	TOUCH(room);
	leaf();
}

/* Far enough down that start-up code has not been there. */
KEEP void untouched_frame(void)
{
	char room[256 * 1024];
	TOUCH(room);
	untouched();
}

KEEP void aligned(size_t size)
{
	_Alignas(64) char fixed[64];
	char *variable = alloca(size);
	TOUCH(fixed);
	TOUCH(variable);
	leaf();
}

KEEP void realigned(void)
{
	aligned(100);
}

KEEP void handler(int number)
{
	leaf();
	TOUCH(number);
	_exit(0);
}

KEEP void interrupted(void)
{
	*(volatile int *)(uintptr_t)getenv("NO_SUCH_VARIABLE") = 1;
}

KEEP void in_signal(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler }, NULL);
	interrupted();
}

KEEP void on_signal_stack(void)
{
	static char room[64 * 1024];
	memset(room, 1, sizeof(room));
	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	interrupted();
}

KEEP __attribute__((noreturn)) void last_stop(void)
{
	leaf();
	_exit(0);
}

/* Its return address is the first byte after it. */
KEEP void never_returns(void)
{
	last_stop();
}

KEEP void *thread_main(void *argument)
{
	middle();
	return argument;
}

KEEP void in_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP void in_child(void)
{
	if (fork() == 0) {
		middle();
		_exit(0);
	}
	wait(NULL);
}

KEEP void in_vdso(void)
{
	struct timespec now;
	for (const uint64_t end = thread_cpu_ns() + MILLISECONDS * 1000000;
	     thread_cpu_ns() < end;) {
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
}

KEEP int tiny(int value)
{
	return value + 1;
}

/* Does little but save and restore registers, so samples land in its prologue and epilogue. */
KEEP int brief(int a, int b, int c)
{
	const int first = tiny(a), second = tiny(b);
	return first + second + tiny(c) + a + b;
}

KEEP void edges(void)
{
	static const char *volatile word = "x";
	for (const uint64_t end = thread_cpu_ns() + 3 * MILLISECONDS * 1000000;
	     thread_cpu_ns() < end;) {
		for (int i = 0; i < 100000; i++) {
			TOUCH(brief(i, 2, 3));
			TOUCH(strlen(word));
		}
	}
}

#if defined(__x86_64__) && defined(__GLIBC__)
KEEP void in_context(void)
{
	static char room[64 * 1024];
	static ucontext_t outer, inner;
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = room, .ss_size = sizeof(room) };
	inner.uc_link = &outer;
	makecontext(&inner, middle, 0);
	swapcontext(&outer, &inner);
}
#endif

#ifdef __x86_64__
void framed_assembly(void (*callback)(void));
void bare_assembly(long turns);
void opaque_assembly(void (*callback)(void));

/* None of these has unwind information. */
__asm__(".text\n"
	".type framed_assembly, @function\n"
	"framed_assembly:\n"
	"	push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret\n"
	".size framed_assembly, . - framed_assembly\n"
	".type bare_assembly, @function\n"
	"bare_assembly:\n"
	"	dec %rdi; jnz bare_assembly; ret\n"
	".size bare_assembly, . - bare_assembly\n"
	".type opaque_assembly, @function\n"
	"opaque_assembly:\n"
	"	push %rbp; push %rbx; mov %rsp, %rbx; xor %ebp, %ebp; and $-64, %rsp\n"
	"	call *%rdi; mov %rbx, %rsp; pop %rbx; pop %rbp; ret\n"
	".size opaque_assembly, . - opaque_assembly\n");

KEEP void through_assembly(void)
{
	framed_assembly(middle);
}

KEEP void in_assembly(void)
{
	bare_assembly(200000000);
}

KEEP void through_opaque(void)
{
	opaque_assembly(middle);
}
#endif

#define CASE(function)              \
	{                           \
#function, function \
	}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(plain),
	CASE(deep),
	CASE(huge_frame),
	CASE(untouched_frame),
	CASE(realigned),
	CASE(in_signal),
	CASE(on_signal_stack),
	CASE(never_returns),
	CASE(in_thread),
	CASE(in_child),
	CASE(in_vdso),
	CASE(edges),
#if defined(__x86_64__) && defined(__GLIBC__)
	CASE(in_context),
#endif
#ifdef __x86_64__
	CASE(through_assembly),
	CASE(in_assembly),
	CASE(through_opaque),
#endif
};

KEEP int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
