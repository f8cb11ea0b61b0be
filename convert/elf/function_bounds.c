#include "convert/elf/function_bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "libutil/cursor.h"
#include "libutil/table.h"

#define FORM_MASK 0x0f

/* Bytes of the image, and the address of the first. */
struct region {
	const struct elf_image *image;
	struct span bytes;
	uint64_t address;
};

static struct cursor cursor_in(const struct region *region, const uint8_t *from, size_t size)
{
	return cursor_over((struct span){ from, size }, elf_image_is_swapped(region->image));
}

/* A form that no linker uses for code is an overrun. */
static uint64_t read_number(const struct region *region, struct cursor *c, uint8_t encoding)
{
	switch (encoding & FORM_MASK) {
	case DW_EH_PE_absptr:
		return region->image->header.e_ident[EI_CLASS] == ELFCLASS32 ? cursor_u32(c) :
									       cursor_u64(c);
	case DW_EH_PE_udata4:
		return cursor_u32(c);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(c);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(c);
	default:
		c->overrun = true;
		return 0;
	}
}

static uint64_t read_address(const struct region *region, struct cursor *c, uint8_t encoding)
{
	const uint64_t here = region->address + (uint64_t)(c->data + c->pos - region->bytes.data);
	const int base = encoding & ~FORM_MASK;
	c->overrun |= base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel;
	return read_number(region, c, encoding) + (base == DW_EH_PE_pcrel ? here : 0);
}

/* How the entries under a CIE give their addresses. */
static uint8_t encoding_of(const struct region *frames, const Dwarf_CIE *cie)
{
	if (cie->augmentation[0] != 'z')
		return cie->augmentation[0] ? DW_EH_PE_omit : DW_EH_PE_absptr;
	struct cursor c = cursor_in(frames, cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		const uint8_t encoding = strchr("LPR", *letter) ? cursor_u8(&c) : 0;
		if (*letter == 'R')
			return c.overrun ? DW_EH_PE_omit : encoding;
		if (*letter == 'P')
			read_number(frames, &c, encoding);
	}
	return DW_EH_PE_absptr;
}

/* Without section headers, the index that the program headers lead to points to it. */
static struct region find_frames(const struct elf_image *image)
{
	GElf_Shdr section;
	if (elf_image_section(image, ".eh_frame", &section))
		return (struct region){ image, elf_image_section_bytes(image, ".eh_frame"),
					section.sh_addr };
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		const struct region index = { image, elf_image_bytes_at(image, segment.p_vaddr),
					      segment.p_vaddr };
		struct cursor c = cursor_in(&index, index.bytes.data, index.bytes.size);
		const uint8_t version = cursor_u8(&c);
		const uint8_t encoding = cursor_u8(&c);
		cursor_skip(&c, 2);
		if (c.overrun || version != 1)
			break;
		const uint64_t address = read_address(&index, &c, encoding);
		if (!c.overrun)
			return (struct region){ image, elf_image_bytes_at(image, address),
						address };
	}
	return (struct region){ 0 };
}

void function_bounds_load(struct symtab *bounds, const struct elf_image *image)
{
	const struct region frames =
		image->is_debug_only ? (struct region){ 0 } : find_frames(image);
	Elf_Data data = { .d_buf = (void *)frames.bytes.data, .d_size = frames.bytes.size };
	CLEANUP(table_deinit) struct table encodings; /* By the offset of a CIE. */
	table_init(&encodings, sizeof(uint8_t));
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off at = 0, next = 0;
	     at < data.d_size &&
	     dwarf_next_cfi(image->header.e_ident, &data, true, at, &next, &entry) == 0;
	     at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			*(uint8_t *)table_ensure(&encodings, key_number(at)) =
				encoding_of(&frames, &entry.cie);
			continue;
		}
		const uint8_t *encoding = table_find(&encodings, key_number(entry.fde.CIE_pointer));
		if (!encoding)
			continue;
		struct cursor c = cursor_in(&frames, entry.fde.start,
					    (size_t)(entry.fde.end - entry.fde.start));
		const uint64_t start = read_address(&frames, &c, *encoding);
		const uint64_t size = read_number(&frames, &c, *encoding);
		/* Linkers leave the entries of dropped code at address 0. */
		if (!c.overrun && start && size && size <= UINT32_MAX)
			symtab_add(bounds, (struct symbol){ .start = start,
							    .name = "",
							    .size = (uint32_t)size });
	}
}
