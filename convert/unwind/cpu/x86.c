/* The instructions that 32-bit and 64-bit x86 have in common. */
#include "convert/unwind/cpu/arch.h"
#include "libutil/cursor.h"

#define LANDING_PAD "\xf3\x0f\x1e"
#define LANDING_PAD_SIZE 4
#define LONGEST_CALL 7

static bool is_stub(const struct elf_image *image, uint64_t address)
{
	address += CODE_IS(image, address, LANDING_PAD) ? LANDING_PAD_SIZE : 0;
	return CODE_IS(image, address, "\xff\x25") || CODE_IS(image, address, "\xf2\xff\x25") ||
	       CODE_IS(image, address, "\xff\xa3") || CODE_IS(image, address, "\x41\xbb");
}

/* The long nops that assemblers use, or int3 twice. */
bool x86_is_padding(const struct elf_image *image, uint64_t address)
{
	return CODE_IS(image, address, "\x0f\x1f") || CODE_IS(image, address, "\x66\x90") ||
	       CODE_IS(image, address, "\xcc\xcc");
}

/* The size of `call *operand`, from the bytes after its opcode; 0 if it is something else. */
static size_t indirect_call_size(uint8_t operand, uint8_t index)
{
	const unsigned mode = operand >> 6, base = operand & 7;
	if ((operand >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	const bool has_index = base == 4;
	const bool is_absolute = mode == 0 && (has_index ? index & 7 : base) == 5;
	return 2 + (size_t)has_index + (mode == 2 || is_absolute ? 4 : mode);
}

enum call_kind x86_call_before(const struct elf_image *image, uint64_t address, uint64_t *target)
{
	struct cursor c =
		cursor_over(elf_image_bytes_at(image, address - 5), elf_image_is_swapped(image));
	if (cursor_u8(&c) == 0xe8) {
		*target = address + (uint64_t)(int32_t)cursor_u32(&c);
		if (elf_image_bytes_at(image, *target).size)
			return is_stub(image, *target) ? CALL_INDIRECT : CALL_DIRECT;
	}
	for (size_t size = 2; size <= LONGEST_CALL; size++) {
		c = cursor_over(elf_image_bytes_at(image, address - size), false);
		const uint8_t opcode = cursor_u8(&c), operand = cursor_u8(&c);
		if (opcode == 0xff && indirect_call_size(operand, cursor_u8(&c)) == size)
			return CALL_INDIRECT;
	}
	return CALL_NONE;
}
