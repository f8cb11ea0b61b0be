/* x86-64, and the i386 programs that it runs, whose registers ptrace gives us in the same form. */
#include "record/timer/ptrace/cpu.h"

#if CPU_IS_SUPPORTED && defined(__x86_64__)

#include <sys/ptrace.h>
#include <sys/user.h>

#include "libutil/perf/abi.h"
#include "record/timer/ptrace/native_calls.h"

#define I386_CODE_SEGMENT 0x23
#define I386_EXECVE 11
#define NO_CALL UINT64_MAX

/* A system call spoils rcx, so the way back may too. A return would upset a shadow stack. */
__asm__(".pushsection .rodata\n"
	"detour_64:\n"
	"	syscall\n"
	"	test %rax, %rax\n"
	"	jns 1f\n"
	"	xor %eax, %eax\n"
	"1:	pop %rcx\n"
	"	add %rcx, %rax\n"
	"	pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9\n"
	"	pop %rcx\n"
	"	popfq\n"
	"	pop %rsp\n"
	"	jmp *%rcx\n"
	"detour_32:\n"
	".code32\n"
	"	int $0x80\n"
	"	test %eax, %eax\n"
	"	jns 1f\n"
	"	xor %eax, %eax\n"
	"1:	pop %ebx\n"
	"	add %ebx, %eax\n"
	"	pop %ebx; pop %ecx; pop %edx; pop %esi; pop %edi; pop %ebp\n"
	"	popfl\n"
	"	pop %esp\n"
	"	ret\n"
	".code64\n"
	"detour_end:\n"
	".popsection");
extern __attribute__((visibility("hidden"))) const uint8_t detour_64[], detour_32[], detour_end[];

/* The C libraries differ. */
typedef __typeof__(((struct user_regs_struct *)NULL)->rax) register_value;

static struct user_regs_struct raw_of(const struct registers *registers)
{
	struct user_regs_struct raw;
	memcpy(&raw, registers->raw, sizeof(raw));
	return raw;
}

static bool is_i386(const struct registers *registers)
{
	return registers->word_size == sizeof(uint32_t);
}

static bool write_raw(const struct tracee *tracee, struct user_regs_struct *raw)
{
	return ptrace(PTRACE_SETREGS, tracee->tid, 0L, raw) == 0;
}

bool cpu_read(const struct tracee *tracee, struct registers *out)
{
	struct user_regs_struct raw;
	if (ptrace(PTRACE_GETREGS, tracee->tid, 0L, &raw) < 0)
		return false;
	const bool is_narrow = raw.cs == I386_CODE_SEGMENT;
	*out = (struct registers){ .ip = raw.rip,
				   .sp = raw.rsp,
				   .frame_pointer = raw.rbp,
				   .result = is_narrow ? (int32_t)raw.rax : (int64_t)raw.rax,
				   .word_size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t) };
	memcpy(out->raw, &raw, sizeof(raw));
	return true;
}

void cpu_put_registers(struct buffer *out, const struct registers *registers)
{
	const struct user_regs_struct r = raw_of(registers);
	const uint64_t values[] = { r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
				    r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };
	buffer_put_u64(out, is_i386(registers) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
	buffer_put(out, values, sizeof(values));
}

static register_value *argument(struct user_regs_struct *r, bool is_narrow, size_t index)
{
	register_value *const narrow[] = { &r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp };
	register_value *const wide[] = { &r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9 };
	return is_narrow ? narrow[index] : wide[index];
}

static enum call_kind i386_call_kind(uint64_t number)
{
	static const enum call_kind kinds[] = {
		[3] = CALL_READ,	  [4] = CALL_WRITE,
		[6] = CALL_CLOSE,	  [102] = CALL_SOCKETCALL,
		[145] = CALL_READV,	  [146] = CALL_WRITEV,
		[180] = CALL_READ,	  [187] = CALL_SENDFILE,
		[239] = CALL_SENDFILE,	  [333] = CALL_READV,
		[355] = CALL_GETRANDOM,	  [369] = CALL_SEND,
		[370] = CALL_SENDMSG,	  [371] = CALL_RECV,
		[372] = CALL_RECVMSG,	  [377] = CALL_COPY_FILE_RANGE,
		[378] = CALL_READV,	  [43] = CALL_RESCHEDULES,
		[77] = CALL_RESCHEDULES,  [158] = CALL_RESCHEDULES,
		[265] = CALL_RESCHEDULES, [403] = CALL_RESCHEDULES,
	};
	return number < ARRAY_SIZE(kinds) ? kinds[number] : CALL_OTHER;
}

bool cpu_find_call(const struct tracee *tracee, const struct registers *registers,
		   struct system_call *out)
{
	(void)tracee;
	struct user_regs_struct raw = raw_of(registers);
	if ((int32_t)raw.orig_rax < 0)
		return false;
	*out = (struct system_call){ .number = (uint32_t)raw.orig_rax };
	for (size_t i = 0; i < CALL_ARGUMENTS; i++) {
		const uint64_t value = *argument(&raw, is_i386(registers), i);
		out->arguments[i] = is_i386(registers) ? (uint32_t)value : value;
	}
	/* A 64-bit program may use int $0x80 too, with i386's numbers. That does not set rcx. */
	if (is_i386(registers))
		out->kind = i386_call_kind(out->number);
	else if (raw.rcx == raw.rip)
		out->kind = native_call_kind(out->number);
	return true;
}

void cpu_restart_call(const struct tracee *tracee, const struct registers *registers,
		      const struct system_call *call)
{
	(void)call;
	cpu_return(tracee, registers, (uint64_t)-RESTART_UNLESS_HANDLED);
}

void cpu_return(const struct tracee *tracee, const struct registers *registers, uint64_t result)
{
	struct user_regs_struct raw = raw_of(registers);
	raw.rax = result;
	write_raw(tracee, &raw);
}

uint64_t cpu_execve_number(const struct registers *registers)
{
	return is_i386(registers) ? I386_EXECVE : SYS_execve;
}

struct span cpu_detour_code(const struct registers *registers)
{
	const uint8_t *start = is_i386(registers) ? detour_32 : detour_64;
	const uint8_t *end = is_i386(registers) ? detour_end : detour_32;
	return (struct span){ start, (uintptr_t)end - (uintptr_t)start };
}

void cpu_put_detour_frame(struct buffer *out, const struct registers *registers, uint64_t base)
{
	struct user_regs_struct raw = raw_of(registers);
	buffer_put(out, &base, registers->word_size);
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		buffer_put(out, argument(&raw, is_i386(registers), i), registers->word_size);
	if (!is_i386(registers))
		buffer_put_u64(out, raw.rip);
	buffer_put(out, &raw.eflags, registers->word_size);
	const uint64_t sp = raw.rsp - (is_i386(registers) ? sizeof(uint32_t) : 0);
	buffer_put(out, &sp, registers->word_size);
}

/* i386 has no register to spare, and no red zone: its way back lies just below the stack. */
static bool push_return_address(const struct tracee *tracee, const struct user_regs_struct *raw)
{
	return ptrace(PTRACE_POKEDATA, tracee->tid, raw->rsp - sizeof(long), raw->rip << 32) == 0;
}

bool cpu_enter_detour(const struct tracee *tracee, const struct registers *registers, uint64_t code,
		      uint64_t frame, const struct system_call *call)
{
	struct user_regs_struct raw = raw_of(registers);
	if (is_i386(registers) && !push_return_address(tracee, &raw))
		return false;
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		*argument(&raw, is_i386(registers), i) = call->arguments[i];
	raw.orig_rax = NO_CALL;
	raw.rax = call->number;
	raw.rip = code;
	raw.rsp = frame;
	return write_raw(tracee, &raw);
}

#endif
