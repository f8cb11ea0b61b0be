#include "convert/dwarf/dwarf_file.h"

#include <errno.h>

/* With a handle of our own making, libelf can fail only for want of memory. */
static void *must(void *result)
{
	if (!result)
		out_of_memory();
	return result;
}

static Elf_Data *add_section(Elf *elf, uint32_t type, size_t name, struct span bytes)
{
	Elf_Scn *scn = must(elf_newscn(elf));
	Elf_Data *data = must(elf_newdata(scn));
	data->d_buf = (void *)bytes.data;
	data->d_size = bytes.size;
	gelf_update_shdr(
		scn,
		&(GElf_Shdr){ .sh_name = (uint32_t)name, .sh_type = type, .sh_size = bytes.size });
	return data;
}

struct dwarf_file dwarf_file_open(const struct elf_image *like,
				  const struct dwarf_section *sections, size_t count)
{
	Elf *elf = must(elf_clone(like->elf, ELF_C_EMPTY));
	must(gelf_newehdr(elf, gelf_getclass(like->elf)));
	struct buffer names = { 0 };
	buffer_put_u8(&names, 0);
	GElf_Ehdr header = { .e_type = ET_DYN,
			     .e_machine = like->header.e_machine,
			     .e_shstrndx = 1 };
	memcpy(header.e_ident, like->header.e_ident, EI_NIDENT);
	for (size_t i = 0; i < count; i++) {
		if (!sections[i].bytes.size)
			continue;
		add_section(elf, SHT_PROGBITS, names.size, sections[i].bytes);
		buffer_put_string(&names, sections[i].name);
		header.e_shstrndx++;
	}
	add_section(elf, SHT_STRTAB, 0, buffer_span(&names));
	gelf_update_ehdr(elf, &header);
	errno = 0;
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!dwarf)
		exit_if_exhausted(errno);
	return (struct dwarf_file){ dwarf, elf, names.data };
}

struct dwarf_file dwarf_file_open_entries(const struct elf_image *image)
{
	static const char *const names[] = { ".debug_info", ".debug_types",    ".debug_abbrev",
					     ".debug_str",  ".debug_line_str", ".debug_str_offsets",
					     ".debug_addr", ".debug_ranges",   ".debug_rnglists" };
	struct dwarf_section sections[ARRAY_SIZE(names)];
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sections[i] =
			(struct dwarf_section){ names[i], elf_image_debug_bytes(image, names[i]) };
	return dwarf_file_open(image, sections, ARRAY_SIZE(sections));
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	free(file->section_names);
	*file = (struct dwarf_file){ 0 };
}
