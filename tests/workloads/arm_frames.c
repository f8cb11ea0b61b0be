/*
 * For aarch64: runs under an emulator, and at chosen instructions writes its registers and stack
 * to standard output, as the kernel would for a sample: 33 registers, a size, and the bytes.
 */
#include <alloca.h>
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define SAMPLE() __asm__ volatile("brk #0" : : : "memory")

static char *stack_start;

static void write_sample(int number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	const uint64_t size = (uint64_t)stack_start - machine->sp;
	if (write(1, (char *)machine + offsetof(mcontext_t, regs), 33 * 8) < 0 ||
	    write(1, &size, 8) < 0 || write(1, (void *)machine->sp, size) < 0)
		_exit(number + info->si_code);
	machine->pc += 4;
}

/* Its return address never leaves the link register. */
KEEP void bare_leaf(void)
{
	SAMPLE();
}

KEEP void large_frame(void)
{
	char room[5000];
	__asm__ volatile("" : : "r"(room) : "memory", "x19", "x20");
	bare_leaf();
	SAMPLE();
}

KEEP void variable_frame(size_t size)
{
	__asm__ volatile("" : : "r"(alloca(size)) : "memory");
	large_frame();
}

KEEP void callback(void)
{
	SAMPLE();
}

void no_cfi(void (*function)(void));
__asm__(".text\n"
	".type no_cfi_leaf, %function\n"
	"no_cfi_leaf:\n"
	"	nop; brk #0; ret\n"
	".size no_cfi_leaf, . - no_cfi_leaf\n"
	".type no_cfi, %function\n"
	"no_cfi:\n"
	"	stp x29, x30, [sp, -48]!; mov x29, sp; blr x0\n"
	"	bl no_cfi_leaf; brk #0; ldp x29, x30, [sp], 48; ret\n"
	".size no_cfi, . - no_cfi\n");

KEEP __attribute__((optimize("no-omit-frame-pointer"))) void framed(void)
{
	no_cfi(callback);
	__asm__ volatile("");
}

KEEP int main(int argc, char **argv)
{
	stack_start = (char *)argv;
	sigaction(SIGTRAP,
		  &(struct sigaction){ .sa_sigaction = write_sample, .sa_flags = SA_SIGINFO },
		  NULL);
	variable_frame(100 * (size_t)argc);
	framed();
	return 0;
}
