/* AArch64. A 32-bit ARM program has other registers, and is not read. */
#include "record/timer/ptrace/cpu.h"

#if CPU_IS_SUPPORTED && defined(__aarch64__)

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/perf/abi.h"
#include "record/os/memory.h"
#include "record/os/proc.h"
#include "record/timer/ptrace/native_calls.h"

enum { NUMBER = 8, FRAME_POINTER = 29, SP = 31, PC, PSTATE, REGISTER_COUNT };

#define SVC UINT32_C(0xd4000001)
#define NO_CALL (-1)
#define ADDRESS_BITS 52
#define GET_SYSCALL_INFO 0x420eL
#define SYSCALL_INFO_SECCOMP 3
#define GET_SIGNAL_MASK 0x420aL
#define SET_SIGNAL_MASK 0x420bL
#define IO_URING_ENTER 426
#define EPOLL_PWAIT2 441
/* Enough for a signal frame with the usual vector registers. */
#define SIGNAL_FRAME_SIZE (8 * KIB)

/*
 * The way back needs a register: x17 is the linker's, which C libraries do not keep values in.
 * Its top 12 bits bring x8 too, as nothing can be loaded once sp is back: a signal may overwrite
 * the frame, and Go keeps a frame pointer just below sp.
 */
__asm__(".pushsection .rodata\n"
	".balign 4\n"
	"detour:\n"
	"	svc #0\n"
	"	bic x0, x0, x0, asr #63\n"
	"	ldp x17, x1, [sp]\n"
	"	add x0, x0, x17\n"
	"	ldp x2, x3, [sp, #16]\n"
	"	ldp x4, x5, [sp, #32]\n"
	"	ldp x8, x17, [sp, #48]\n"
	"	mov sp, x8\n"
	"	lsr x8, x17, #52\n"
	"	ubfx x17, x17, #0, #52\n"
	"	ret x17\n"
	"detour_end:\n"
	".popsection");
/* Or they would be reached through the GOT, where GNU ld gives a section's labels one entry. */
extern __attribute__((visibility("hidden"))) const uint8_t detour[], detour_end[];

static bool write_set(const struct tracee *tracee, long set, void *data, size_t size)
{
	return ptrace(PTRACE_SETREGSET, tracee->tid, set, &(struct iovec){ data, size }) == 0;
}

static bool write_raw(const struct tracee *tracee, struct registers *registers)
{
	return write_set(tracee, NT_PRSTATUS, registers->raw, REGISTER_COUNT * sizeof(uint64_t));
}

bool cpu_read(const struct tracee *tracee, struct registers *out)
{
	struct iovec room = { out->raw, REGISTER_COUNT * sizeof(uint64_t) };
	if (ptrace(PTRACE_GETREGSET, tracee->tid, (long)NT_PRSTATUS, &room) < 0 ||
	    room.iov_len != REGISTER_COUNT * sizeof(uint64_t))
		return false;
	out->ip = out->raw[PC];
	out->sp = out->raw[SP];
	out->frame_pointer = out->raw[FRAME_POINTER];
	out->result = (int64_t)out->raw[0];
	out->word_size = sizeof(uint64_t);
	return true;
}

void cpu_put_registers(struct buffer *out, const struct registers *registers)
{
	buffer_put_u64(out, PERF_SAMPLE_REGS_ABI_64);
	buffer_put(out, registers->raw, (PC + 1) * sizeof(uint64_t));
}

/* If a handler has returned to this spot, the last call was rt_sigreturn, not the one in x8. */
static bool follows_handler(const struct tracee *tracee, const struct registers *registers)
{
	uint8_t below[SIGNAL_FRAME_SIZE];
	const size_t size = memory_read(tracee->proc, tracee->tid, registers->sp - sizeof(below),
					below, sizeof(below));
	return memmem(below, size, registers->raw, (PC + 1) * sizeof(uint64_t));
}

static struct proc_status status_of(const struct tracee *tracee)
{
	struct proc_status status;
	return proc_read_status(tracee->proc, tracee->tid, 0, &status) ? status :
									 (struct proc_status){ 0 };
}

static bool names_descriptor(const struct tracee *tracee, uint64_t fd, const char *kind)
{
	CLEANUP(freep) char *link =
		must_format("%s/%u/fd/%u", tracee->proc, tracee->tid, (uint32_t)fd);
	char target[32] = "";
	return readlink(link, target, sizeof(target) - 1) > 0 && starts_with(target, kind);
}

/* Whether a stop alone makes such a call fail with EINTR; signal(7) lists most of them. */
static bool fails_at_a_stop(const struct tracee *tracee, const struct system_call *call)
{
	switch (call->number) {
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_io_getevents:
		return true;
	case SYS_epoll_pwait:
	case EPOLL_PWAIT2:
		return names_descriptor(tracee, call->arguments[0], "anon_inode:[eventpoll]");
	case IO_URING_ENTER:
		return names_descriptor(tracee, call->arguments[0], "anon_inode:[io_uring]");
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvmmsg:
	case SYS_sendmmsg:
		return names_descriptor(tracee, call->arguments[0], "socket:");
	default:
		return call->kind >= CALL_READ &&
		       names_descriptor(tracee, call->arguments[0], "socket:");
	}
}

/*
 * A handler on an alternate stack leaves no frame that we could find, and the first argument that
 * we read is then whatever it left in x0. So the call must be one that we can have failed. Go has
 * such handlers run all the time, for SIGURG, and so copes with EINTR and short counts by itself.
 */
static bool is_plausible(const struct tracee *tracee, const struct registers *registers,
			 const struct system_call *call)
{
	if (registers->result == -EINTR && !fails_at_a_stop(tracee, call))
		return false;
	if (call->kind == CALL_RESCHEDULES)
		return true;
	return !proc_has_signal(status_of(tracee).caught, SIGURG);
}

/* From Linux 5.3. It gives arguments only at some stops, and knows those by their si_code. */
static bool read_by_call_info(const struct tracee *tracee, uint64_t *value)
{
	struct {
		uint8_t operation;
		uint32_t arch;
		uint64_t ip, sp, number, arguments[CALL_ARGUMENTS];
	} info = { 0 };
	siginfo_t stop;
	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, 0L, &stop) < 0)
		return false;
	siginfo_t changed = stop;
	changed.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
	ptrace(PTRACE_SETSIGINFO, tracee->tid, 0L, &changed);
	syscall(SYS_ptrace, GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info);
	ptrace(PTRACE_SETSIGINFO, tracee->tid, 0L, &stop);
	*value = info.arguments[0];
	return info.operation == SYSCALL_INFO_SECCOMP;
}

/* /proc shows it only during a call. Later kernels overwrite it when we set the call's number. */
static bool read_by_proc(const struct tracee *tracee, int number, uint64_t *value)
{
	if (!write_set(tracee, NT_ARM_SYSTEM_CALL, &number, sizeof(number)))
		return false;
	CLEANUP(freep) char *line = io_read_value("%s/%u/syscall", tracee->proc, tracee->tid);
	write_set(tracee, NT_ARM_SYSTEM_CALL, &(int){ NO_CALL }, sizeof(int));
	const char *first = line ? strchr(line, ' ') : NULL;
	*value = first ? strtoull(first, NULL, 16) : 0;
	return first;
}

/*
 * Before it stops, the kernel forgets that the thread was in a call, and has rewound any restart.
 * The result has replaced the first argument in x0, but the kernel still has a copy.
 */
bool cpu_find_call(const struct tracee *tracee, const struct registers *registers,
		   struct system_call *out)
{
	*out = (struct system_call){ .number = registers->raw[NUMBER],
				     .kind = native_call_kind(registers->raw[NUMBER]) };
	memcpy(out->arguments, registers->raw, sizeof(out->arguments));
	uint32_t before = 0;
	if (registers->result == -EINTR || out->kind != CALL_OTHER)
		memory_read(tracee->proc, tracee->tid, registers->ip - sizeof(before), &before,
			    sizeof(before));
	return before == SVC && !follows_handler(tracee, registers) &&
	       (read_by_call_info(tracee, &out->arguments[0]) ||
		read_by_proc(tracee, (int)out->number, &out->arguments[0])) &&
	       is_plausible(tracee, registers, out);
}

/* The kernel would not turn this restart back into EINTR for a handler, so we look for one. */
void cpu_restart_call(const struct tracee *tracee, const struct registers *registers,
		      const struct system_call *call)
{
	const struct proc_status status = status_of(tracee);
	if (status.pending & status.caught & ~status.blocked)
		return;
	/* This ends the mask of an epoll_pwait, so a signal that comes now waits for the call. */
	uint64_t mask;
	if (syscall(SYS_ptrace, GET_SIGNAL_MASK, tracee->tid, sizeof(mask), &mask) == 0)
		syscall(SYS_ptrace, SET_SIGNAL_MASK, tracee->tid, sizeof(mask), &mask);
	struct registers changed = *registers;
	changed.raw[0] = call->arguments[0];
	changed.raw[PC] -= sizeof(SVC);
	write_raw(tracee, &changed);
}

void cpu_return(const struct tracee *tracee, const struct registers *registers, uint64_t result)
{
	struct registers changed = *registers;
	changed.raw[0] = result;
	write_raw(tracee, &changed);
}

uint64_t cpu_execve_number(const struct registers *registers)
{
	(void)registers;
	return SYS_execve;
}

struct span cpu_detour_code(const struct registers *registers)
{
	(void)registers;
	return (struct span){ detour, (uintptr_t)detour_end - (uintptr_t)detour };
}

void cpu_put_detour_frame(struct buffer *out, const struct registers *registers, uint64_t base)
{
	buffer_put_u64(out, base);
	buffer_put(out, &registers->raw[1], (CALL_ARGUMENTS - 1) * sizeof(uint64_t));
	buffer_put_u64(out, registers->sp);
	buffer_put_u64(out, registers->raw[NUMBER] << ADDRESS_BITS | registers->ip);
}

bool cpu_enter_detour(const struct tracee *tracee, const struct registers *registers, uint64_t code,
		      uint64_t frame, const struct system_call *call)
{
	struct registers changed = *registers;
	memcpy(changed.raw, call->arguments, sizeof(call->arguments));
	changed.raw[NUMBER] = call->number;
	changed.raw[SP] = frame;
	changed.raw[PC] = code;
	return write_raw(tracee, &changed);
}

#endif
