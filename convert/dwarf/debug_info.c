#include "convert/dwarf/debug_info.h"

#include <dwarf.h>

#include "libutil/range_map.h"

#define MAX_NESTING 512
#define NO_CALL SIZE_MAX

struct inlined_call {
	Dwarf_Die die;
	size_t caller; /* Or NO_CALL. */
};

/* A unit or a function, whose children are read when an address first falls in it. */
struct scope {
	Dwarf_Die die;
	bool is_indexed;
};

struct unit {
	Dwarf_Die die;
	Dwarf_Die full_die; /* Differs when the unit is split off into a .dwo file. */
	bool is_listed;
	size_t whole; /* These two are indexes into `scopes`. */
	struct range_map functions;
	struct range_map innermost; /* Each value is an index into `calls`. */
};

struct debug_info {
	const struct elf_image *unopened; /* Until the first address is looked up. */
	Dwarf *dwarf;
	Dwarf *shared_dwarf;
	struct elf_image *shared;
	VECTOR(struct unit) units;
	struct range_map unit_ranges; /* Each value is an index into `units`. */
	VECTOR(struct scope) scopes;
	VECTOR(struct inlined_call) calls;
	uint64_t lowest_code;
};

/* libdw inflates every section as it opens a file, and passes over those with no bytes. */
static void hide_section(const struct elf_image *image, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *scn = elf_image_section(image, name, &header);
	header.sh_type = SHT_NOBITS;
	if (scn)
		gelf_update_shdr(scn, &header);
}

Dwarf *debug_info_open_dwarf(const struct elf_image *image)
{
	static const char *const unread[] = { ".debug_loc",	".debug_loclists",
					      ".debug_macro",	".debug_macinfo",
					      ".debug_aranges", ".debug_pubnames",
					      ".debug_pubtypes" };
	for (size_t i = 0; i < ARRAY_SIZE(unread); i++)
		hide_section(image, unread[i]);
	return dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}

/* Code that the linker dropped is left at or near address 0. */
static void add_ranges(const struct debug_info *info, struct range_map *map, Dwarf_Die *die,
		       size_t value)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (start >= info->lowest_code)
			range_map_insert(map, (struct range){ start, end, NULL, value });
	}
}

static uint64_t lowest_code(const struct elf_image *image)
{
	uint64_t lowest = UINT64_MAX;
	GElf_Shdr header;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn));) {
		if (gelf_getshdr(scn, &header) && (header.sh_flags & SHF_EXECINSTR))
			lowest = MIN(lowest, header.sh_addr);
	}
	return lowest;
}

struct debug_info *debug_info_create(const struct elf_image *image, struct elf_image *shared)
{
	/* Left to itself, libdw would take whatever file has the shared one's name. */
	if (!shared && elf_image_section(image, ".gnu_debugaltlink", NULL))
		return NULL;
	struct debug_info *info = must_calloc(1, sizeof(*info));
	info->unopened = image;
	info->shared = shared;
	return info;
}

static void list_units(struct debug_info *info, const struct elf_image *image, bool with_lines)
{
	if (!with_lines)
		hide_section(image, ".debug_line");
	if (!(info->dwarf = debug_info_open_dwarf(image)))
		return;
	if (info->shared && (info->shared_dwarf = debug_info_open_dwarf(info->shared)))
		dwarf_setalt(info->dwarf, info->shared_dwarf);
	info->lowest_code = lowest_code(image);

	/* The units' own ranges are used, as clang writes no .debug_aranges. */
	struct unit unit = { 0 };
	uint8_t type;
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &unit.die, &unit.full_die) == 0;) {
		if (type != DW_UT_skeleton || !unit.full_die.addr)
			unit.full_die = unit.die;
		add_ranges(info, &info->unit_ranges, &unit.die, info->units.count);
		VECTOR_PUSH(&info->units, unit);
	}
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	VECTOR_FOR_EACH (unit, &info->units) {
		range_map_clear(&unit->functions);
		range_map_clear(&unit->innermost);
	}
	VECTOR_FREE(&info->scopes);
	VECTOR_FREE(&info->units);
	VECTOR_FREE(&info->calls);
	range_map_clear(&info->unit_ranges);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	elf_image_destroy(info->shared);
	free(info);
}

/* A call goes in before those inside it, which then cover it. */
static void index_children(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
			   size_t caller, int depth)
{
	Dwarf_Die die;
	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			add_ranges(info, &unit->innermost, &die, info->calls.count);
			VECTOR_PUSH(&info->calls, (struct inlined_call){ die, caller });
			index_children(info, unit, &die, info->calls.count - 1, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			index_children(info, unit, &die, caller, depth + 1);
			break;
		case DW_TAG_subprogram:
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
			index_children(info, unit, &die, NO_CALL, depth + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void list_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		const int tag = dwarf_tag(&die);
		if (tag == DW_TAG_namespace)
			list_functions(info, unit, &die, depth + 1);
		if (tag != DW_TAG_subprogram ||
		    (!dwarf_hasattr(&die, DW_AT_low_pc) && !dwarf_hasattr(&die, DW_AT_ranges)))
			continue;
		add_ranges(info, &unit->functions, &die, info->scopes.count);
		VECTOR_PUSH(&info->scopes, (struct scope){ die, false });
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Only a function described inside a type or another function needs all of the unit read. */
static void index_around(struct debug_info *info, struct unit *unit, uint64_t address)
{
	if (!unit->is_listed) {
		unit->is_listed = true;
		unit->whole = info->scopes.count;
		VECTOR_PUSH(&info->scopes, (struct scope){ unit->full_die, false });
		list_functions(info, unit, &unit->full_die, 0);
	}
	const struct range *function = range_map_find(&unit->functions, address);
	struct scope *scope = &info->scopes.items[function ? function->value : unit->whole];
	if (!scope->is_indexed && !info->scopes.items[unit->whole].is_indexed)
		index_children(info, unit, &scope->die, NO_CALL, 0);
	scope->is_indexed = true;
}

static const char *function_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	if (!name)
		name = dwarf_formstring(
			dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
	/* C's linkage names are aliases such as __GI_memcpy, which nobody wrote. */
	const char *plain = dwarf_diename(die);
	return name && (!plain || starts_with(name, "_Z") || starts_with(name, "_R")) ? name :
											plain;
}

static struct source_frame running_line(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0;
	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ NULL, dwarf_linesrc(row, NULL, NULL), (uint32_t)line };
}

static struct source_frame calling_line(struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ NULL, dwarf_filesrc(files, (size_t)file, NULL, NULL),
				      (uint32_t)line };
}

void debug_info_frames(struct debug_info *info, uint64_t address, bool with_lines,
		       struct source_frames *out)
{
	if (info->unopened)
		list_units(info, TAKE(info->unopened), with_lines);
	out->list.count = 0;
	struct source_frame frame = { 0 };
	const struct range *range = range_map_find(&info->unit_ranges, address);
	if (range) {
		struct unit *unit = &info->units.items[range->value];
		index_around(info, unit, address);
		if (with_lines)
			frame = running_line(unit, address);
		range = range_map_find(&unit->innermost, address);
		for (size_t at = range ? (size_t)range->value : NO_CALL; at != NO_CALL;) {
			struct inlined_call *call = &info->calls.items[at];
			frame.name = function_name(&call->die);
			VECTOR_PUSH(&out->list, frame);
			frame = with_lines ? calling_line(unit, &call->die) :
					     (struct source_frame){ 0 };
			at = call->caller;
		}
	}
	VECTOR_PUSH(&out->list, frame);
}
