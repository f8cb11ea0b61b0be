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

#define BTI_C 0xd503245f
#define BR_X17 0xd61f0220
#define AUTIA1716 0xd503219f
#define PACIASP 0xd503233f
#define JUMP 0x14000000
#define RET 0xd65f03c0
#define RETAA 0xd65f0bff

/* How much code is followed in search of a return. */
#define MAX_WAYS 16
#define MAX_WAY_SIZE 512

static const uint8_t address_sizes[] = { 52, 48, 47, 42, 39, 36, 0 };
static const uint8_t from_perf[] = { EACH_REGISTER(SAME_NUMBER) };
static const uint16_t signal_offsets[] = { EACH_REGISTER(IN_SIGNAL_FRAME) };

static uint32_t instruction_at(const struct elf_image *image, uint64_t address)
{
	struct cursor c =
		cursor_over(elf_image_bytes_at(image, address), elf_image_is_swapped(image));
	return cursor_u32(&c);
}

/* adrp x16 starts a PLT stub, or follows its landing pad. */
static bool is_stub(const struct elf_image *image, uint64_t address)
{
	address += instruction_at(image, address) == BTI_C ? 4 : 0;
	return (instruction_at(image, address) & 0x9f00001f) == 0x90000010;
}

/* From the adrp: a load, an add, perhaps an authentication, and the jump. */
static bool is_in_stub(const struct elf_image *image, uint64_t address)
{
	for (uint64_t back = 0; back <= 16; back += 4) {
		const uint32_t fourth = instruction_at(image, address - back + 12);
		if (is_stub(image, address - back) &&
		    (fourth == AUTIA1716 || (fourth == BR_X17 && back < 16)))
			return true;
	}
	return false;
}

/* It errs on the side of yes. */
static bool may_change_sp_or_link(uint32_t instruction)
{
	const unsigned first = instruction & 31, base = instruction >> 5 & 31;
	const bool is_pair = (instruction & 0x3a000000) == 0x28000000;
	const bool is_single_indexed = (instruction & 0x3b200400) == 0x38000400;
	const bool moves_base = is_single_indexed || (is_pair && instruction >> 23 & 1);
	/* add and sub that set no flags, of a number or an extended register; and, of a number. */
	const bool may_set_sp = (instruction & 0x3f000000) == 0x11000000 ||
				(instruction & 0x3fe00000) == 0x0b200000 ||
				(instruction & 0x7f800000) == 0x12000000;
	return first == LR || (is_pair && (instruction >> 10 & 31) == LR) ||
	       (moves_base && base == SP) || (may_set_sp && first == SP);
}

/* How far a b, b.cond, cbz or tbz jumps; 0 for anything else. */
static int64_t jump_distance(uint32_t instruction)
{
	if ((instruction & 0xfc000000) == JUMP)
		return (int32_t)(instruction << 6) / 16;
	if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
		return (int32_t)(instruction << 8 & 0xffffe000) / 2048;
	if ((instruction & 0x7e000000) == 0x36000000)
		return (int32_t)(instruction << 13 & 0xfffc0000) / 65536;
	return 0;
}

/* A call, a jump through a register, a breakpoint, or no instruction at all. */
static bool leads_elsewhere(uint32_t instruction)
{
	return (instruction & 0xfc000000) == 0x94000000 ||
	       (instruction & 0xfe000000) == 0xd6000000 ||
	       (instruction & 0xffe00000) == 0xd4200000 || instruction <= UINT16_MAX;
}

/* True if some way leads to a return with the sp and the link as they are, as in the vdso. */
static bool returns_as_it_is(const struct elf_image *image, uint64_t address)
{
	uint64_t starts[MAX_WAYS] = { address };
	size_t count = 1;
	for (size_t way = 0; way < count; way++) {
		for (uint64_t at = starts[way]; at - starts[way] < MAX_WAY_SIZE; at += 4) {
			const uint32_t instruction = instruction_at(image, at);
			if (instruction == RET || instruction == RETAA)
				return true;
			const int64_t distance = jump_distance(instruction);
			if (!distance &&
			    (leads_elsewhere(instruction) || may_change_sp_or_link(instruction)))
				break;
			size_t known = 0;
			while (known < count && starts[known] != at + (uint64_t)distance)
				known++;
			if (distance && known == count && count < MAX_WAYS)
				starts[count++] = at + (uint64_t)distance;
			if ((instruction & 0xfc000000) == JUMP)
				break;
		}
	}
	return false;
}

static enum frame_shape shape_at(const struct elf_image *image, uint64_t address, bool is_return)
{
	/* mov x8, SYS_rt_sigreturn; svc 0 */
	if (CODE_IS(image, address, "\x68\x11\x80\xd2\x01\x00\x00\xd4"))
		return SHAPE_SIGNAL_RETURN;
	if (is_return)
		return SHAPE_FRAMED;
	const uint32_t instruction = instruction_at(image, address);
	const bool pushes_frame = (instruction & 0xffc07fff) == 0xa9807bfd;
	const bool is_entry = instruction == BTI_C || instruction == PACIASP || pushes_frame;
	return is_entry || is_in_stub(image, address) || returns_as_it_is(image, address) ?
		       SHAPE_BARE :
		       SHAPE_FRAMED;
}

/* ret, as functions here follow one another with no gap. */
static bool is_padding(const struct elf_image *image, uint64_t address)
{
	return address % 4 == 0 && instruction_at(image, address) == RET;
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
	.address_sizes = address_sizes,
	.signal_offsets = signal_offsets,
	.shape_at = shape_at,
	.is_padding = is_padding,
	.call_before = call_before,
};
