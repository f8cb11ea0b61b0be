/*
 * For x86-64: steps through its own work with the trap flag, and before each instruction writes
 * to standard output what a sample would hold: bp, sp, ip, a size, and the stack's bytes.
 */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define TRAP_FLAG 0x100

static char *stack_start;
static volatile sig_atomic_t is_done;
static volatile int sink;

static void write_sample(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const greg_t size = (greg_t)stack_start - registers[REG_RSP];
	const greg_t head[] = { registers[REG_RBP], registers[REG_RSP], registers[REG_RIP], size };
	if (is_done)
		registers[REG_EFL] &= ~TRAP_FLAG;
	else if (write(1, head, sizeof(head)) < 0 || write(1, (void *)head[1], (size_t)size) < 0)
		_exit(number + info->si_code);
}

KEEP int tiny(int value)
{
	return value + sink;
}

/* It calls with nothing pushed, as compilers do when they know the callee. */
int bare_caller(int value);
__asm__(".text\n"
	"bare_caller:\n"
	"	inc %edi; call tiny; ret\n");

static int (*volatile pointer)(int) = tiny;

/* Its first return comes before its prologue, and its last call never returns. */
KEEP int guarded(int value)
{
	if (value < 1)
		return 0;
	const int first = pointer(value), second = bare_caller(first);
	if (first < 0)
		abort();
	return first + second + value;
}

static int (*volatile tail)(int) = guarded;

__attribute__((noinline)) int jumps_on(int value)
{
	return tail(tiny(value));
}

KEEP int switched(int value)
{
	switch (value) {
	case 0:
		return tiny(1) + 3;
	case 1:
		return guarded(0) * 5;
	case 2:
		return guarded(2) - value;
	case 3:
		return jumps_on(7) / 3;
	case 4:
		return tiny(9) ^ tiny(4);
	default:
		return 0;
	}
}

KEEP int grown(size_t size)
{
	__asm__ volatile("" : : "r"(alloca(size)) : "memory");
	return switched((int)size);
}

KEEP int aligned(size_t size)
{
	_Alignas(64) char fixed[64];
	__asm__ volatile("" : : "r"(fixed) : "memory");
	return grown(size);
}

KEEP int compare(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

KEEP void work(void)
{
	char text[32];
	for (size_t i = 0; i < 6; i++)
		sink = !aligned(i);
	snprintf(text, sizeof(text), "%d%s", sink + 31, "b");
	qsort(text, strlen(text), 1, compare);
	is_done = 1;
}

KEEP int main(int argc, char **argv)
{
	static char room[64 * 1024];
	stack_start = (char *)argv;
	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	const struct sigaction action = { .sa_sigaction = write_sample,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigaction(SIGTRAP, &action, NULL);
	__asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");
	work();
	return argc - 1;
}
