/*
 * cpu: the registers and system calls of a thread that ptrace has stopped, one file a CPU.
 * Whatever fails does so because the thread was killed, and then no more needs to be done.
 */
#ifndef RECORD_TIMER_PTRACE_CPU_H
#define RECORD_TIMER_PTRACE_CPU_H

#include "libutil/buffer.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
#define CPU_IS_SUPPORTED 1
#else
#define CPU_IS_SUPPORTED 0
#endif

#define CALL_ARGUMENTS 6

/* What the kernel's own code returns from a call that it means to start again. */
enum { RESTART_FIRST = 512, RESTART_UNLESS_HANDLED = 514, RESTART_BY_BLOCK = 516 };

struct tracee {
	const char *proc;
	uint32_t tid;
};

struct registers {
	uint64_t ip;
	uint64_t sp;
	uint64_t frame_pointer;
	int64_t result;	  /* Of a system call, if one has just ended. */
	size_t word_size; /* Of the program. */
	uint64_t raw[34];
};

/* Calls that take the same arguments, as far as we care. */
enum call_kind {
	CALL_OTHER,
	CALL_CLOSE,
	CALL_RESCHEDULES, /* It is brief, and has the scheduler see whose turn it is. */
	CALL_READ,
	CALL_READV,
	CALL_WRITE,
	CALL_WRITEV,
	CALL_RECV,
	CALL_RECVMSG,
	CALL_SEND,
	CALL_SENDMSG,
	CALL_GETRANDOM,
	CALL_SENDFILE,
	CALL_COPY_FILE_RANGE,
	CALL_SOCKETCALL, /* i386's way to the socket calls, with their arguments in memory. */
};

struct system_call {
	uint64_t number;
	enum call_kind kind;
	uint64_t arguments[CALL_ARGUMENTS];
};

bool cpu_read(const struct tracee *tracee, struct registers *out);
/* As a sample holds them: their ABI, and then those of USER_REGISTERS. */
void cpu_put_registers(struct buffer *out, const struct registers *registers);

/* False unless the thread is on its way out of a system call. */
bool cpu_find_call(const struct tracee *tracee, const struct registers *registers,
		   struct system_call *out);
/* Has the thread make that call again. If a signal's handler runs first, it may fail instead. */
void cpu_restart_call(const struct tracee *tracee, const struct registers *registers,
		      const struct system_call *call);
/* Puts the registers back, as if that call had returned `result`. */
void cpu_return(const struct tracee *tracee, const struct registers *registers, uint64_t result);
uint64_t cpu_execve_number(const struct registers *registers);

/*
 * A detour's code makes one system call and takes a frame off the stack. It adds the frame's `base`
 * to the call's result, or to 0 if the call failed, and returns to the frame's registers.
 */
struct span cpu_detour_code(const struct registers *registers);
void cpu_put_detour_frame(struct buffer *out, const struct registers *registers, uint64_t base);
bool cpu_enter_detour(const struct tracee *tracee, const struct registers *registers, uint64_t code,
		      uint64_t frame, const struct system_call *call);

#endif
