/*
 * Runs code from where no loader would put it:
 *   moved [wait]           hot_moved(), copied to anonymous memory at its own address
 *   replaced               other code in that place
 *   archive FILE OFFSET... at each offset a library that was built with -DLIBRARY=NAME
 */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096

/* These call nothing, so they run from anywhere. */
#define COUNT_DOWN(name, step)                                    \
	KEEP __attribute__((aligned(PAGE))) void name(long turns) \
	{                                                         \
		for (; turns > 0; turns -= (step))                \
			__asm__ volatile("" : "+r"(turns));       \
	}

#ifdef LIBRARY

COUNT_DOWN(LIBRARY, 1)

#else

COUNT_DOWN(hot_moved, 1)
COUNT_DOWN(decoy_other, 2)

static KEEP __attribute__((aligned(PAGE))) void run(void (*code)(long))
{
	for (const uint64_t end = thread_cpu_ns() + 200000000; thread_cpu_ns() < end;)
		code(1000000);
}

static void put_in_place(void (*code)(long))
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, (void *)code, PAGE);
	mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)hot_moved);
	mprotect((void *)hot_moved, PAGE, PROT_READ | PROT_EXEC);
}

/* The header is mapped as data, and only the page of the entry point as code. */
static void run_member(int archive, off_t start)
{
	const Elf64_Ehdr *header = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, archive, start);
	run((void (*)(long))mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, archive,
				 start + header->e_entry));
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "archive") == 0) {
		for (int i = 3; i < argc; i++)
			run_member(open(argv[2], O_RDONLY), atol(argv[i]));
		return 0;
	}
	put_in_place(strcmp(argv[1], "moved") == 0 ? hot_moved : decoy_other);
	if (argc > 2) {
		puts("moved");
		fflush(stdout);
		getchar();
	}
	run(hot_moved);
	return 0;
}

#endif
