/*
 * For x86-64: stepper MS STEPS COMMAND... runs the command, whose first line of output is the id of
 * a thread, and after so many milliseconds single-steps that thread. It writes what a sample would
 * hold at each instruction that it has not met under the same callers, and the true callers, from
 * the calls that it has seen.
 *
 * The output is a list of fields, each with its size first: the process's id and maps, and for each
 * sample the registers, the stack copy, the walk by frame pointers, the true return addresses,
 * and the window of code that the recorder would save.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define COPY_SIZE 4096
#define WINDOW_STEP 128
#define WINDOW_SIZE 384
#define MAX_DEPTH 100
#define LONGEST_CALL 8
#define SEEN_SIZE 1000003
#define RET 0xc3
/* mov (%rbx),%rsp: with this, Go resumes a goroutine, whose callers are not known. */
#define GOGO_SWITCH 0x238b48
#define RET_DROPPING 0xc2

static int memory;
/* The innermost is at `depth`. */
static uint64_t returns[MAX_DEPTH];
static size_t depth = MAX_DEPTH;

static void write_field(const void *data, uint64_t size)
{
	fwrite(&size, sizeof(size), 1, stdout);
	fwrite(data, 1, size, stdout);
}

static uint64_t word_at(uint64_t address)
{
	uint64_t word;
	return pread(memory, &word, sizeof(word), (off_t)address) == sizeof(word) ? word : 0;
}

static void write_memory(uint64_t address, size_t size)
{
	char copy[COPY_SIZE];
	const ssize_t got = pread(memory, copy, size, (off_t)address);
	write_field(copy, got < 0 ? 0 : (uint64_t)got);
}

static void write_sample(const struct user_regs_struct *registers)
{
	write_field(registers, sizeof(*registers));
	write_memory(registers->rsp, COPY_SIZE);
	uint64_t chain[MAX_DEPTH];
	size_t count = 0;
	for (uint64_t fp = registers->rbp; count < MAX_DEPTH && word_at(fp + 8); fp = word_at(fp))
		chain[count++] = word_at(fp + 8);
	write_field(chain, count * sizeof(*chain));
	write_field(returns + depth, (MAX_DEPTH - depth) * sizeof(*returns));
	write_memory(registers->rip - registers->rip % WINDOW_STEP, WINDOW_SIZE);
}

static bool is_new(uint64_t ip)
{
	static bool seen[SEEN_SIZE];
	for (size_t i = depth; i < MAX_DEPTH && i < depth + 3; i++)
		ip = ip * 1000000007 + returns[i];
	const bool was_seen = seen[ip % SEEN_SIZE];
	seen[ip % SEEN_SIZE] = true;
	return !was_seen;
}

static void follow(const struct user_regs_struct *last, const struct user_regs_struct *now)
{
	if (now->rip - last->rip <= LONGEST_CALL && now->rsp == last->rsp)
		return;
	const uint64_t top = now->rsp == last->rsp - 8 ? word_at(now->rsp) : 0;
	const uint32_t code = word_at(last->rip) & 0xffffff;
	if (top - last->rip - 1 < LONGEST_CALL && now->rip != top) {
		depth = depth ? depth : MAX_DEPTH;
		returns[--depth] = top;
	} else if (depth < MAX_DEPTH && now->rip == returns[depth] && now->rsp >= last->rsp) {
		depth++;
	} else if ((uint8_t)code == RET || (uint8_t)code == RET_DROPPING || code == GOGO_SWITCH) {
		depth = MAX_DEPTH;
	}
}

static pid_t start(char **command, pid_t *thread)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		err(1, "pipe");
	const pid_t child = fork();
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		execvp(command[0], command);
		err(1, "%s", command[0]);
	}
	close(ends[1]);
	char line[32] = "";
	if (read(ends[0], line, sizeof(line) - 1) <= 0)
		errx(1, "the command named no thread");
	*thread = (pid_t)strtol(line, NULL, 10);
	return child;
}

static int open_in_proc(pid_t process, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", process, name);
	return open(path, O_RDONLY);
}

static void write_process(pid_t process)
{
	static char maps[1 << 18];
	FILE *file = fdopen(open_in_proc(process, "maps"), "r");
	write_field(&process, sizeof(process));
	write_field(maps, fread(maps, 1, sizeof(maps), file));
	fclose(file);
}

int main(int argc, char **argv)
{
	pid_t thread;
	if (argc < 4)
		errx(2, "usage: stepper MS STEPS COMMAND...");
	const pid_t child = start(argv + 3, &thread);
	usleep(1000 * (useconds_t)strtol(argv[1], NULL, 10));
	if (ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_EXITKILL) < 0 ||
	    ptrace(PTRACE_INTERRUPT, thread, 0, 0) < 0) {
		kill(child, SIGKILL);
		err(1, "ptrace");
	}
	memory = open_in_proc(child, "mem");
	write_process(child);
	struct user_regs_struct last = { 0 }, now;
	for (long steps = strtol(argv[2], NULL, 10); waitpid(thread, NULL, __WALL) > 0; steps--) {
		if (ptrace(PTRACE_GETREGS, thread, 0, &now) < 0)
			err(1, "the thread has ended");
		follow(&last, &now);
		if (is_new(now.rip))
			write_sample(&now);
		last = now;
		if (!steps)
			break;
		ptrace(PTRACE_SINGLESTEP, thread, 0, 0);
	}
	ptrace(PTRACE_DETACH, thread, 0, 0);
	kill(child, SIGTERM);
	return waitpid(child, NULL, 0) < 0;
}
