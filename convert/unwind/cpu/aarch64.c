#include "convert/unwind/cpu/arch.h"
#include "libutil/cursor.h"

enum { FP = 29, LR, SP, PC };

#define EIGHT_FROM(f, n) \
	f(n), f((n) + 1), f((n) + 2), f((n) + 3), f((n) + 4), f((n) + 5), f((n) + 6), f((n) + 7)
#define EACH_REGISTER(f) \
	EIGHT_FROM(f, 0), EIGHT_FROM(f, 8), EIGHT_FROM(f, 16), EIGHT_FROM(f, 24), f(PC)
#define SAME_NUMBER(n) (n)
/* Past the siginfo, the head of the ucontext_t and the fault address. */
#define IN_SIGNAL_FRAME(n) (128 + 176 + 8 + 8 * (n))

static const uint8_t from_perf[] = { EACH_REGISTER(SAME_NUMBER) };
static const uint16_t signal_offsets[] = { EACH_REGISTER(IN_SIGNAL_FRAME) };

static uint32_t instruction_at(const struct elf_image *image, uint64_t address)
{
	struct cursor c =
		cursor_over(elf_image_bytes_at(image, address), elf_image_is_swapped(image));
	return cursor_u32(&c);
}

/* adrp x16 starts a PLT stub. */
static bool is_stub(const struct elf_image *image, uint64_t address)
{
	return (instruction_at(image, address) & 0x9f00001f) == 0x90000010;
}

static enum frame_shape shape_at(const struct elf_image *image, uint64_t address, bool is_return)
{
	/* mov x8, SYS_rt_sigreturn; svc 0 */
	if (CODE_IS(image, address, "\x68\x11\x80\xd2\x01\x00\x00\xd4"))
		return SHAPE_SIGNAL_RETURN;
	if (is_return)
		return SHAPE_FRAMED;
	const uint32_t instruction = instruction_at(image, address);
	const bool is_ret = instruction == 0xd65f03c0;
	const bool pushes_frame = (instruction & 0xffc07fff) == 0xa9807bfd;
	bool in_stub = false;
	for (uint64_t back = 0; back < 16; back += 4)
		in_stub |= is_stub(image, address - back) &&
			   instruction_at(image, address - back + 12) == 0xd61f0220;
	return is_ret || pushes_frame || in_stub ? SHAPE_BARE : SHAPE_FRAMED;
}

/* ret, as functions here follow one another with no gap. */
static bool is_padding(const struct elf_image *image, uint64_t address)
{
	return address % 4 == 0 && instruction_at(image, address) == 0xd65f03c0;
}

static enum call_kind call_before(const struct elf_image *image, uint64_t address, uint64_t *target)
{
	const uint32_t instruction = instruction_at(image, address - 4);
	/* blr, with or without authentication */
	if ((instruction & 0xfefff000) == 0xd63f0000)
		return CALL_INDIRECT;
	if ((instruction & 0xfc000000) != 0x94000000)
		return CALL_NONE;
	*target = address - 4 + (uint64_t)((int32_t)(instruction << 6) / 16);
	return is_stub(image, *target) ? CALL_INDIRECT : CALL_DIRECT;
}

const struct arch arch_aarch64 = {
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.sp = SP,
	.fp = FP,
	.pc = PC,
	.link = LR,
	.register_count = PC + 1,
	.from_perf = from_perf,
	.perf_count = ARRAY_SIZE(from_perf),
	.preserved = { FP, LR, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28 },
	.preserved_count = 12,
	/* Pointer authentication signs a return address in the bits above the address space. */
	.address_mask = (UINT64_C(1) << 48) - 1,
	.signal_offsets = signal_offsets,
	.shape_at = shape_at,
	.is_padding = is_padding,
	.call_before = call_before,
};
