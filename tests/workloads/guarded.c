/*
 * guarded: calls into libc through the PLT. Built with -nostartfiles, it holds only code with
 * landing pads, so that BTI is enforced; it fails if that is not so.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static KEEP void calls(void)
{
	for (int i = 0; i < 3000000; i++)
		__asm__ volatile("" : : "r"(labs(i)));
}

static KEEP void *run(void *unused)
{
	calls();
	return unused;
}

/* The first mapping is the program's own code. */
static int is_guarded(void)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	char line[512] = "";
	while (maps && fgets(line, sizeof(line), maps) && strncmp(line, "VmFlags:", 8) != 0)
		continue;
	return strstr(line, " bt ") != NULL;
}

/* The entry point has no caller to unwind to, so the work is another thread's. */
void start(void);
void start(void)
{
	pthread_t thread;
	exit(pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL) ||
	     !is_guarded());
}
