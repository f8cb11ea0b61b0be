/*
 * A JIT that does as it is told. It has copies of one loop at 0x50000000, 0x100 bytes apart.
 * Steps: anon, memfd or file (makes the code), run=COPY, say=TEXT (to its perf map), pause,
 * fork.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CODE ((char *)0x50000000)
#define CODE_SIZE 0x1000
#define COPY_SIZE 0x100

extern const char __start_model[], __stop_model[];

__attribute__((section("model"), used)) static void loop(void)
{
	for (int turn = 0; turn < 200000; turn++)
		__asm__ volatile("" : "+r"(turn));
}

static void generate(int fd)
{
	const int kind = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	if ((fd >= 0 && ftruncate(fd, CODE_SIZE) < 0) ||
	    mmap(CODE, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, kind, fd, 0) != CODE)
		abort();
	for (size_t at = 0; at < CODE_SIZE; at += COPY_SIZE)
		memcpy(CODE + at, __start_model, (size_t)(__stop_model - __start_model));
	__builtin___clear_cache(CODE, CODE + CODE_SIZE);
}

static void say(const char *text)
{
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	dprintf(fd, "%s", text);
	close(fd);
}

static void run(int copy)
{
	for (const uint64_t end = thread_cpu_ns() + 40000000; thread_cpu_ns() < end;)
		((void (*)(void))(CODE + copy * COPY_SIZE))();
}

int main(int argc, char **argv)
{
	setbuf(stdout, NULL);
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *step = strsep(&value, "=");
		if (strcmp(step, "anon") == 0)
			generate(-1);
		else if (strcmp(step, "memfd") == 0)
			generate(memfd_create("code", 0));
		else if (strcmp(step, "file") == 0)
			generate(open("code", O_RDWR | O_CREAT, 0600));
		else if (strcmp(step, "run") == 0)
			run(atoi(value));
		else if (strcmp(step, "say") == 0)
			say(value);
		else if (strcmp(step, "pause") == 0)
			puts("paused"), getchar();
		else if (strcmp(step, "fork") != 0)
			abort();
		else if (fork() != 0)
			return wait(NULL) < 0;
	}
	return 0;
}
