#include "convert/unwind/cpu/arch.h"

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };

static const uint8_t from_perf[] = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP };

/* Signals return through the vdso, and threads start in the C library, which have unwind
 * information. */
static enum frame_shape shape_at(const struct elf_image *image, uint64_t address, bool is_return)
{
	(void)image, (void)address, (void)is_return;
	return SHAPE_FRAMED;
}

const struct arch arch_i386 = {
	.elf_machine = EM_386,
	.word_size = 4,
	.sp = ESP,
	.fp = EBP,
	.pc = EIP,
	.link = NO_REGISTER,
	.register_count = EIP + 1,
	.from_perf = from_perf,
	.perf_count = ARRAY_SIZE(from_perf),
	.preserved = { EBP, EBX, ESI, EDI },
	.preserved_count = 4,
	.shape_at = shape_at,
	.trace = x86_trace,
	.is_padding = x86_is_padding,
	.call_before = x86_call_before,
};
