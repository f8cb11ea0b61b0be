/*
 * Takes a page fault in the PLT stubs of three functions, which a timer would seldom hit: it drops
 * the pages of code on one side of the caller, and then calls.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define ALIGNMENT 4096

extern char __executable_start[], etext[];

static void do_nothing(void)
{
}

static void (*choose(void))(void)
{
	return do_nothing;
}

void chosen(void) __attribute__((ifunc("choose")));

__attribute__((aligned(ALIGNMENT))) KEEP static void fault_in_stubs(char *from, char *to)
{
	for (int turn = 0; turn < 20; turn++) {
		madvise(from, (size_t)(to - from), MADV_DONTNEED);
		__asm__ volatile("" : : "r"(abs(turn)) : "memory");
		madvise(from, (size_t)(to - from), MADV_DONTNEED);
		__asm__ volatile("" : : "r"(strlen(__executable_start)) : "memory");
		madvise(from, (size_t)(to - from), MADV_DONTNEED);
		chosen();
	}
}

__attribute__((aligned(ALIGNMENT))) KEEP void on_the_next_page(void)
{
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return getuid() + getgid() + atoi(argv[1]) + getppid();
	fault_in_stubs(__executable_start, (char *)fault_in_stubs);
	fault_in_stubs((char *)on_the_next_page, etext);
	return 0;
}
