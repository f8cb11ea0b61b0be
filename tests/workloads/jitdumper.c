/*
 * A JIT for x86-64 that logs to a jitdump as it is told. It has copies of one loop, which has
 * no frame pointer, at 0x50000000, 0x100 bytes apart.
 * Steps: load=COPY,NAME, move=FROM,TO, run=COPY, hold (keeps the log back), flush, pause, fork.
 */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define CODE UINT64_C(0x50000000)
#define COPY_SIZE UINT64_C(0x100)
#define LOOP_AT 9
#define LOOP_END 13

/* sub $40,%rsp; mov $200000,%ecx; 1: dec %ecx; jnz 1b; add $40,%rsp; ret */
static const char loop[24] =
	"\x48\x83\xec\x28\xb9\x40\x0d\x03\x00\xff\xc9\x75\xfc\x48\x83\xc4\x28\xc3";
static const char eh_frame[52] =
	"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
	"\x14\0\0\0\x1c\0\0\0\xc8\xff\xff\xff\x12\0\0\0\0\x44\x0e\x30\x4d\x0e\x08";

static FILE *dump;
static uint32_t pid;

#define PUT(type, ...) \
	fwrite((const type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static void put_prefix(uint32_t type, size_t body_size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	PUT(uint32_t, type, 16 + (uint32_t)body_size);
	PUT(uint64_t, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

static void put_line(uint64_t address, uint32_t line, const char file[2])
{
	PUT(uint64_t, address);
	PUT(uint32_t, line, 0);
	fwrite(file, 2, 1, dump);
}

static void load(uint64_t address, const char *name)
{
	put_prefix(2, 16 + 3 * 18);
	PUT(uint64_t, address, 3);
	put_line(address, 10, "f");
	put_line(address + LOOP_AT, 11, "\xff");
	put_line(address + LOOP_END, 12, "\xff");
	put_prefix(4, 24 + sizeof(eh_frame) + 4);
	PUT(uint64_t, sizeof(eh_frame) + 4, 4, 0);
	fwrite(eh_frame, sizeof(eh_frame), 1, dump);
	PUT(uint32_t, 1);
	put_prefix(77, 0);
	put_prefix(0, 40 + strlen(name) + 1 + sizeof(loop));
	PUT(uint32_t, pid, pid);
	PUT(uint64_t, address, address, sizeof(loop), 0);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(loop, sizeof(loop), 1, dump);
}

static void move(uint64_t from, uint64_t to)
{
	put_prefix(1, 48);
	PUT(uint32_t, pid, pid);
	PUT(uint64_t, to, from, to, sizeof(loop), 0);
}

static void start(void)
{
	char path[32];
	pid = (uint32_t)getpid();
	snprintf(path, sizeof(path), "jit-%u.dump", pid);
	dump = fopen(path, "w+");
	char *code = mmap((void *)CODE, 0x1000, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (!dump || code == MAP_FAILED ||
	    mmap(NULL, 0x1000, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		abort();
	for (size_t at = 0; at < 0x1000; at += COPY_SIZE)
		memcpy(code + at, loop, sizeof(loop));
	PUT(uint32_t, 0x4a695444, 1, 40, EM_X86_64, 0, pid);
	PUT(uint64_t, 0, 0);
}

static KEEP void run(uint64_t address)
{
	for (const uint64_t end = thread_cpu_ns() + 40000000; thread_cpu_ns() < end;)
		((void (*)(void))address)();
}

static uint64_t copy_at(const char *number)
{
	return CODE + COPY_SIZE * strtoul(number ? number : "0", NULL, 10);
}

int main(int argc, char **argv)
{
	setbuf(stdout, NULL);
	start();
	int is_held = 0;
	for (int i = 1; i < argc; i++) {
		char *rest = argv[i];
		const char *step = strsep(&rest, "=");
		const uint64_t address = copy_at(strsep(&rest, ","));
		if (strcmp(step, "load") == 0 && rest)
			load(address, rest);
		else if (strcmp(step, "move") == 0)
			move(address, copy_at(rest));
		else if (strcmp(step, "run") == 0)
			run(address);
		else if (strcmp(step, "hold") == 0 || strcmp(step, "flush") == 0)
			is_held = *step == 'h';
		else if (strcmp(step, "pause") == 0)
			puts("paused"), getchar();
		else if (strcmp(step, "fork") != 0)
			abort();
		else if (fork() != 0)
			return wait(NULL) < 0;
		if (!is_held)
			fflush(dump);
	}
	return 0;
}
