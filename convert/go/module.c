#include "convert/go/module.h"

/* Where the table's header says how far from it the names are. */
#define NAMES_OFFSET_WORD 3

bool image_is_go(const struct elf_image *image)
{
	return elf_image_section(image, ".go.buildinfo", NULL) ||
	       elf_image_section(image, ".note.go.buildid", NULL);
}

static size_t word_size(const struct elf_image *image)
{
	return gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT);
}

/* The address of the names of the table at `address`; 0 if no table is there. */
static uint64_t names_of_table(const struct elf_image *image, uint64_t address)
{
	struct cursor c = go_cursor_at(image, address);
	const uint32_t magic = cursor_u32(&c);
	if (magic != GO_MAGIC_1_18 && magic != GO_MAGIC_1_20)
		return 0;
	cursor_skip(&c, sizeof(uint32_t) + NAMES_OFFSET_WORD * word_size(image));
	const uint64_t offset = go_word(image, &c);
	return c.overrun ? 0 : address + offset;
}

static bool is_module(const struct elf_image *image, const struct go_module *module)
{
	const uint64_t names = names_of_table(image, module->words[MODULE_TABLE]);
	return names && names == module->words[MODULE_NAMES];
}

static void read_words(const struct elf_image *image, struct cursor c, struct go_module *out)
{
	for (size_t i = 0; i < MODULE_WORDS; i++)
		out->words[i] = go_word(image, &c);
}

static bool find_in_section(const struct elf_image *image, const char *name, struct go_module *out)
{
	struct cursor c =
		cursor_over(elf_image_section_bytes(image, name), elf_image_is_swapped(image));
	while (cursor_left(&c)) {
		const struct cursor from = c;
		const uint64_t names = names_of_table(image, go_word(image, &c));
		struct cursor next = c;
		if (names && names == go_word(image, &next)) {
			read_words(image, from, out);
			return true;
		}
	}
	return false;
}

/* In a position-independent file, lld and mold leave pointers to the relocations alone. */
static bool find_in_relocations(const struct elf_image *image, struct go_module *out)
{
	Elf_Data *data = elf_getdata(elf_image_section(image, ".rela.dyn", NULL), NULL);
	GElf_Rela entry;
	uint64_t start = 0;
	for (int i = 0; !start && gelf_getrela(data, i, &entry); i++) {
		if (names_of_table(image, (uint64_t)entry.r_addend))
			start = entry.r_offset;
	}
	*out = (struct go_module){ 0 };
	const size_t size = word_size(image);
	for (int i = 0; start && gelf_getrela(data, i, &entry); i++) {
		const uint64_t index = (entry.r_offset - start) / size;
		if (index < MODULE_WORDS)
			out->words[index] = (uint64_t)entry.r_addend;
	}
	return is_module(image, out);
}

bool go_module_find(const struct elf_image *image, struct go_module *out)
{
	return !image->is_debug_only && image_is_go(image) &&
	       (find_in_section(image, ".go.module", out) ||
		find_in_section(image, ".noptrdata", out) || find_in_relocations(image, out));
}
