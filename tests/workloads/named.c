/*
 * Burns time in a function called HOT, between two that never run. Each argument is a step:
 *   spin, pause (says so, and waits for a line), fork (the child goes on), clock,
 *   dl=LIBRARY, exec=PROGRAM (from a thread), memfd=PROGRAM
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifndef LINKAGE
#define LINKAGE
#endif
#ifndef PLACE
#define PLACE
#endif

/* GNU ld leaves the symbols' names out of the build id. */
#define TEXT(name) #name
#define TEXT_OF(macro) TEXT(macro)
const char hot_name[] = TEXT_OF(HOT);

static inline __attribute__((always_inline)) void inlined_loop(void)
{
	SPIN(40);
}

KEEP void decoy_before(void)
{
	SPIN(1);
}

LINKAGE PLACE KEEP void HOT(void)
{
	inlined_loop();
}

KEEP void decoy_after(void)
{
	SPIN(2);
}

KEEP void enter(void)
{
	HOT();
}

#ifndef LIBRARY

static char *spin_once[] = { "next", "spin", "pause", NULL };

static void *exec_program(void *path)
{
	execv(path, spin_once);
	abort();
}

static void exec_from_thread(char *path)
{
	pthread_t thread;
	pthread_create(&thread, NULL, exec_program, path);
	pthread_join(thread, NULL);
}

static void exec_from_memory(const char *path)
{
	const int copy = memfd_create("copy", 0);
	sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30);
	fexecve(copy, spin_once, environ);
	abort();
}

static void call_library(const char *path)
{
#ifndef STATIC
	void *library = dlopen(path, RTLD_NOW);
	void (*function)(void) = (void (*)(void))dlsym(library, "enter");
	printf("%p\n", (void *)function);
	function();
	dlclose(library);
#endif
}

static void go_on_as_child(void)
{
	int status;
	if (fork() == 0)
		return;
	wait(&status);
	_exit(status != 0);
}

static KEEP void read_clock(void)
{
	const uint64_t end = thread_cpu_ns() + 60000000;
	while (thread_cpu_ns() < end) {
		for (int i = 0; i < 2000; i++)
			clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
	}
}

int main(int argc, char **argv)
{
	setbuf(stdout, NULL);
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *step = strsep(&value, "=");
		if (strcmp(step, "spin") == 0)
			enter();
		else if (strcmp(step, "pause") == 0)
			puts("paused"), getchar();
		else if (strcmp(step, "fork") == 0)
			go_on_as_child();
		else if (strcmp(step, "clock") == 0)
			read_clock();
		else if (strcmp(step, "dl") == 0)
			call_library(value);
		else if (strcmp(step, "exec") == 0)
			exec_from_thread(value);
		else if (strcmp(step, "memfd") == 0)
			exec_from_memory(value);
		else
			abort();
	}
	return 0;
}

#endif
