/*
 * module: finds the runtime's own description of a Go binary, which no stripping removes.
 */
#ifndef CONVERT_GO_MODULE_H
#define CONVERT_GO_MODULE_H

#include "convert/elf/elf_image.h"
#include "libutil/cursor.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* The words of runtime.moduledata. Those from the last on move between releases. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_CODE_END = 21,
	MODULE_CODE = 22,
	MODULE_FIRST_MOVING = 38,
	MODULE_WORDS = 48,
};

struct go_module {
	uint64_t words[MODULE_WORDS];
};

bool image_is_go(const struct elf_image *image);
/* False unless the image is from Go 1.18 or later. */
bool go_module_find(const struct elf_image *image, struct go_module *out);

static inline uint64_t go_word(const struct elf_image *image, struct cursor *c)
{
	return image->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(c) : cursor_u32(c);
}

static inline struct cursor go_cursor_at(const struct elf_image *image, uint64_t address)
{
	return cursor_over(elf_image_bytes_at(image, address), elf_image_is_swapped(image));
}

#endif
