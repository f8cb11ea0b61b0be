#include "convert/python/evaluator.h"

/* Parts that the compiler split off or cloned add to it: .cold, .lto_priv.0. */
#define EVALUATOR_NAME "_PyEval_EvalFrameDefault"
/* The evaluator has hundreds of jumps to its cold part, and no tail call comes near that. */
#define LEAST_JUMPS 16
#define LEAST_COLD_SIZE KIB

/* Counts the bytes that read as an x86 jump, conditional or not, into `part`. */
static size_t count_jumps(struct span code, uint64_t start, const struct symbol *part)
{
	size_t count = 0;
	for (size_t at = 2; at + sizeof(int32_t) <= code.size; at++) {
		const uint8_t *next = code.data + at;
		if (next[-1] != 0xe9 && !(next[-2] == 0x0f && next[-1] >> 4 == 8))
			continue;
		int32_t distance;
		memcpy(&distance, next, sizeof(distance));
		count += start + at + sizeof(distance) + (uint64_t)distance - part->start <
			 part->size;
	}
	return count;
}

/* GCC moves rare paths to a function of their own, whose name a stripped binary lacks. */
static bool is_cold_part(struct build *build, uint64_t address, uint64_t entry)
{
	const struct symbol *part = build_bounds_at(build, address);
	uint64_t start;
	if (build->image->header.e_machine != EM_X86_64 || !part || part->size < LEAST_COLD_SIZE ||
	    !elf_image_address(build->image, entry, &start))
		return false;
	const struct symbol *hot = build_bounds_at(build, start);
	struct span code = elf_image_bytes_at(build->image, start);
	code.size = hot ? (size_t)MIN(code.size, hot->size) : 0;
	return count_jumps(code, start, part) >= LEAST_JUMPS;
}

enum code_role evaluator_role(struct model *model, struct location location, uint64_t entry)
{
	struct build *build = finder_build(&model->finder, location.binary);
	uint64_t address;
	if (!build || !elf_image_address(build->image, location.offset, &address))
		return ROLE_UNNAMED;
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), address);
	if (symbol)
		return starts_with(symbol->name, EVALUATOR_NAME) ? ROLE_EVALUATOR : ROLE_OTHER;
	return is_cold_part(build, address, entry) ? ROLE_EVALUATOR : ROLE_UNNAMED;
}
