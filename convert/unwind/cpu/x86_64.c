#include "convert/go/module.h"
#include "convert/unwind/cpu/arch.h"

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

#define NONE NO_REGISTER
/* Between rip and r8, perf has the flags and six segment registers. */
static const uint8_t from_perf[] = { RAX, RBX,	RCX,  RDX,  RSI,  RDI,	RBP,  RSP,
				     RIP, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
				     R8,  R9,	R10,  R11,  R12,  R13,	R14,  R15 };

/* Into the ucontext_t that the kernel left on the stack. */
static const uint16_t signal_offsets[] = {
	[R8] = 40,   [R9] = 48,	  [R10] = 56,  [R11] = 64,  [R12] = 72,	 [R13] = 80,
	[R14] = 88,  [R15] = 96,  [RDI] = 104, [RSI] = 112, [RBP] = 120, [RBX] = 128,
	[RDX] = 136, [RAX] = 144, [RCX] = 152, [RSP] = 160, [RIP] = 168,
};

/* mov $SYS_rt_sigreturn,%rax; syscall */
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"

/* Go plants a return address behind the first byte of runtime.goexit: nop; call goexit1; nop */
static bool is_goroutine_entry(const struct elf_image *image, uint64_t address)
{
	return address % 16 == 1 && CODE_IS(image, address - 1, "\x90\xe8") &&
	       CODE_IS(image, address + 5, "\x90\xcc") && image_is_go(image);
}

/* glibc's unwind information for clone() stops short of: syscall; test %rax,%rax; jl; je; ret */
static bool is_behind_clone(const struct elf_image *image, uint64_t address)
{
	static const uint8_t offsets[] = { 2, 5, 7 };
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		const uint64_t start = address - offsets[i];
		if (CODE_IS(image, start, "\x0f\x05\x48\x85\xc0\x7c") &&
		    CODE_IS(image, start + 7, "\x74\x01\xc3"))
			return true;
	}
	return false;
}

static enum frame_shape shape_at(const struct elf_image *image, uint64_t address, bool is_return)
{
	/* A sample inside the system call is behind it, where its unwind information has ended. */
	if (CODE_IS(image, address, SIGNAL_RETURN) ||
	    (!is_return && (CODE_IS(image, address - 7, SIGNAL_RETURN) ||
			    CODE_IS(image, address - 9, SIGNAL_RETURN))))
		return SHAPE_SIGNAL_RETURN;
	if (!is_return)
		return is_behind_clone(image, address) ? SHAPE_CLONED : SHAPE_FRAMED;
	/* glibc's makecontext() returns to mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
	if (CODE_IS(image, address, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"))
		return SHAPE_PLANTED_ENTRY;
	/* musl starts a thread with xor %ebp,%ebp; pop %rdi; call *%r9 */
	if (CODE_IS(image, address - 6, "\x31\xed\x5f\x41\xff\xd1"))
		return SHAPE_THREAD_ENTRY;
	return is_goroutine_entry(image, address) ? SHAPE_THREAD_ENTRY : SHAPE_FRAMED;
}

/*
 * CPython's trampolines, told apart by their size. Either may start with a 4-byte landing pad.
 *   3.12, 11 bytes: sub $8,%rsp; call *%rcx; add $8,%rsp; ret
 *   3.13,  8 bytes: push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret
 */
static enum frame_shape shape_in(const struct jit_symbol *symbol, uint64_t offset)
{
	const bool pads = symbol->size == 11 || symbol->size == 15;
	const bool pushes = symbol->size == 8 || symbol->size == 12;
	if (!starts_with(symbol->name, PYTHON_PREFIX) || (!pads && !pushes))
		return SHAPE_FRAMED;
	const uint64_t first = symbol->size - (pads ? 11 : 8);
	if (offset <= first || offset == symbol->size - 1)
		return SHAPE_BARE;
	return pads ? SHAPE_PADDED : SHAPE_PUSHED;
}

const struct arch arch_x86_64 = {
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.sp = RSP,
	.fp = RBP,
	.pc = RIP,
	.link = NO_REGISTER,
	.register_count = RIP + 1,
	.from_perf = from_perf,
	.perf_count = ARRAY_SIZE(from_perf),
	.preserved = { RBP, RBX, R12, R13, R14, R15 },
	.preserved_count = 6,
	.signal_offsets = signal_offsets,
	.shape_at = shape_at,
	.shape_in = shape_in,
	.trace = x86_trace,
	.read_prologue = x86_read_prologue,
	.is_padding = x86_is_padding,
	.call_before = x86_call_before,
};
