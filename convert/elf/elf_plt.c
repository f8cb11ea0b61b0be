/*
 * Names PLT stubs. Linkers differ in the size and order of the entries, so nothing is assumed:
 * each stub's own jump tells which GOT slot it uses, and that slot's relocation tells the name.
 */
#include "convert/elf/elf_symbols.h"
#include "libutil/cursor.h"
#include "libutil/table.h"

#define STUB_SIZE 16
#define LONG_STUB_SIZE 24
#define AARCH64_BTI_C 0xd503245f
#define AARCH64_BR_X17 0xd61f0220
/* musl's <elf.h> lacks R_AARCH64_IRELATIVE. */
#define AARCH64_IRELATIVE 1032

struct plt {
	const struct elf_image *image;
	struct elf_symbols *symbols;
	struct table targets; /* Names, by the address of their GOT slot. */
	uint64_t got;	      /* What ebx holds in 32-bit x86 code. */
};

static bool read_relocation(Elf_Data *data, uint32_t type, int index, GElf_Rela *out)
{
	GElf_Rel plain;
	if (type == SHT_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static bool is_indirect(const struct elf_image *image, const GElf_Rela *relocation)
{
	const uint64_t type = GELF_R_TYPE(relocation->r_info);
	const int machine = image->header.e_machine;
	return type == (machine == EM_AARCH64 ? AARCH64_IRELATIVE :
			machine == EM_386     ? R_386_IRELATIVE :
						R_X86_64_IRELATIVE);
}

/* 32-bit x86 keeps the addend in the slot. */
static uint64_t resolver_of(const struct elf_image *image, const GElf_Rela *relocation)
{
	if (image->header.e_machine != EM_386)
		return (uint64_t)relocation->r_addend;
	struct cursor slot = cursor_over(elf_image_bytes_at(image, relocation->r_offset),
					 elf_image_is_swapped(image));
	return cursor_u32(&slot);
}

static void read_targets(struct plt *plt, Elf_Scn *scn, const GElf_Shdr *header)
{
	Elf *elf = plt->image->elf;
	Elf_Scn *symbols_scn = elf_getscn(elf, header->sh_link);
	Elf_Data *symbols = elf_getdata(symbols_scn, NULL);
	Elf_Data *data = elf_getdata(scn, NULL);
	GElf_Shdr symbols_header;
	GElf_Rela relocation;
	for (int i = 0; data && read_relocation(data, header->sh_type, i, &relocation); i++) {
		const char *name = NULL;
		GElf_Sym symbol;
		if (GELF_R_SYM(relocation.r_info)) {
			if (gelf_getshdr(symbols_scn, &symbols_header) &&
			    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
				name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
		} else if (is_indirect(plt->image, &relocation)) {
			const uint64_t resolver = resolver_of(plt->image, &relocation);
			const struct symbol *found = symtab_find(&plt->symbols->symtab, resolver);
			name = found && found->start == resolver ? found->name : NULL;
		}
		if (name && *name)
			*(const char **)table_ensure(&plt->targets,
						     key_number(relocation.r_offset)) = name;
	}
}

/* The slot of the stub's `jmp *slot`, which follows at most a landing pad and a `mov $index`. */
static uint64_t x86_slot(const struct plt *plt, uint64_t address, struct span code)
{
	const bool is_64_bit = plt->image->header.e_machine == EM_X86_64;
	for (size_t at = 0; at + 6 <= code.size; at++) {
		struct cursor c = cursor_over(code, elf_image_is_swapped(plt->image));
		cursor_skip(&c, at);
		const uint8_t opcode = cursor_u8(&c), operand = cursor_u8(&c);
		const uint64_t distance = (uint64_t)(int32_t)cursor_u32(&c);
		if (opcode == 0xff && operand == 0x25)
			return is_64_bit ? address + c.pos + distance : (uint32_t)distance;
		if (opcode == 0xff && operand == 0xa3 && !is_64_bit)
			return plt->got + distance;
	}
	return 0;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t aarch64_slot(uint64_t address, uint32_t adrp, uint32_t load)
{
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	const uint64_t pages =
		(uint64_t)((int32_t)(adrp << 8 & 0xffffe000) / 2048) | (adrp >> 29 & 3);
	return (address & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static void add_stub(const struct plt *plt, uint64_t slot, struct symbol stub, struct symtab *found)
{
	stub.name = table_pointer(&plt->targets, key_number(slot));
	if (stub.name)
		symtab_add(found, stub);
}

/* A landing pad ahead of the adrp, or an authentication behind it, makes a stub 24 bytes long. */
static void find_aarch64_stubs(const struct plt *plt, uint64_t address, struct span code,
			       struct symtab *found)
{
	for (size_t at = 0; at + STUB_SIZE <= code.size; at += sizeof(uint32_t)) {
		struct cursor c = cursor_over(code, elf_image_is_swapped(plt->image));
		cursor_skip(&c, at);
		const uint32_t first = cursor_u32(&c);
		const uint32_t adrp = first == AARCH64_BTI_C ? cursor_u32(&c) : first;
		const uint64_t adrp_address = address + c.pos - sizeof(uint32_t);
		const uint64_t slot = aarch64_slot(adrp_address, adrp, cursor_u32(&c));
		if (!slot)
			continue;
		cursor_skip(&c, sizeof(uint32_t));
		const bool is_long = cursor_u32(&c) != AARCH64_BR_X17 || first == AARCH64_BTI_C;
		const uint32_t size = is_long ? LONG_STUB_SIZE : STUB_SIZE;
		add_stub(plt, slot, (struct symbol){ .start = address + at, .size = size }, found);
		at += size - sizeof(uint32_t);
	}
}

static void find_x86_stubs(const struct plt *plt, uint64_t address, struct span code,
			   struct symtab *found)
{
	/* Stubs that are bound at once are a bare jump and two bytes of padding. */
	const bool is_short = code.size >= 8 && code.data[0] == 0xff && code.data[6] == 0x66 &&
			      code.data[7] == 0x90;
	const uint32_t size = is_short ? STUB_SIZE / 2 : STUB_SIZE;
	for (size_t at = 0; at + size <= code.size; at += size)
		add_stub(plt, x86_slot(plt, address + at, (struct span){ code.data + at, size }),
			 (struct symbol){ .start = address + at, .size = size }, found);
}

static void find_stubs_in(const struct plt *plt, const GElf_Shdr *section, struct symtab *found)
{
	struct span code = elf_image_bytes_at(plt->image, section->sh_addr);
	code.size = (size_t)MIN(code.size, section->sh_size);
	if (plt->image->header.e_machine == EM_AARCH64)
		find_aarch64_stubs(plt, section->sh_addr, code, found);
	else
		find_x86_stubs(plt, section->sh_addr, code, found);
}

/* Each stub has its target's name. `got` is the section that ebx points to. */
static struct symtab find_stubs(struct plt *plt, const char *got)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct symtab found = { 0 };
	GElf_Shdr header;
	plt->got = elf_image_section(plt->image, got, &header) ? header.sh_addr : 0;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (elf_image_section(plt->image, sections[i], &header))
			find_stubs_in(plt, &header, &found);
	}
	return found;
}

/* Linkers disagree on where ebx points; only the right choice finds a slot for every stub. */
static struct symtab find_most_stubs(struct plt *plt)
{
	struct symtab usual = find_stubs(plt, ".got.plt");
	if (plt->image->header.e_machine != EM_386)
		return usual;
	struct symtab other = find_stubs(plt, ".got");
	const bool is_other = other.symbols.count > usual.symbols.count;
	symtab_deinit(is_other ? &usual : &other);
	return is_other ? other : usual;
}

/* A linker may move an indirect function's symbol to its stub, and leave the resolver's behind. */
static char *stub_name(struct elf_symbols *symbols, const struct symbol *stub)
{
	const struct symbol *own = symtab_find(&symbols->symtab, stub->start);
	const bool has_own = own && own->start == stub->start && own->rank != SYMBOL_LABEL;
	const char *name = has_own ? own->name : stub->name;
	const char *suffix = strstr(name, "$plt");
	return must_format("%.*s@plt", (int)(suffix ? (size_t)(suffix - name) : strlen(name)),
			   name);
}

void elf_symbols_add_plt(struct elf_symbols *symbols, const struct elf_image *image)
{
	const int machine = image->header.e_machine;
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return;
	struct plt plt = { .image = image, .symbols = symbols };
	table_init(&plt.targets, sizeof(const char *));
	GElf_Shdr header;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn));) {
		if (gelf_getshdr(scn, &header) && (header.sh_flags & SHF_ALLOC) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			read_targets(&plt, scn, &header);
	}
	symbols->stubs = find_most_stubs(&plt);
	VECTOR_FOR_EACH (stub, &symbols->stubs.symbols) {
		char *name = stub_name(symbols, stub);
		VECTOR_PUSH(&symbols->made_names, name);
		stub->name = name;
	}
	table_deinit(&plt.targets);
}
