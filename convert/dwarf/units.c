#include "convert/dwarf/units.h"

#include <dwarf.h>

#include "libutil/cursor.h"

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

bool unit_next_range(const struct units *units, const struct unit *unit, Dwarf_Die *die,
		     struct code_range *range)
{
	while ((range->next = dwarf_ranges(die, range->next, &range->base, &range->start,
					   &range->end)) > 0) {
		/* libdw does not know the skeleton, whose address is the first base. */
		if (unit->split_base && !range->base && dwarf_hasattr(die, DW_AT_ranges)) {
			range->start += unit->split_base;
			range->end += unit->split_base;
		}
		if (range->start >= units->lowest_code && range->start < range->end)
			return true;
	}
	return false;
}

static struct unit *intern_unit(struct units *units, const Dwarf_Die *die)
{
	struct unit **unit = table_ensure(&units->by_cu, key_number((uintptr_t)die->cu));
	if (!*unit) {
		*unit = must_calloc(1, sizeof(**unit));
		(*unit)->die = *die;
	}
	return *unit;
}

/* libdw takes a file for DWARF only if it has DIEs, and dwz's may have nothing but strings. */
static struct dwarf_file open_shared(const struct elf_image *image)
{
	if (elf_image_has_dwarf(image))
		return dwarf_file_open_entries(image);
	const struct dwarf_section sections[] = {
		{ ".debug_info", { (const uint8_t *)"", 1 } },
		{ ".debug_str", elf_image_debug_bytes(image, ".debug_str") },
	};
	return dwarf_file_open(image, sections, ARRAY_SIZE(sections));
}

void units_open(struct units *units)
{
	table_init(&units->by_cu, sizeof(struct unit *));
	units->file = dwarf_file_open_entries(units->image);
	if (!units->file.dwarf)
		return;
	if (units->shared)
		units->shared_file = open_shared(units->shared);
	if (units->shared_file.dwarf)
		dwarf_setalt(units->file.dwarf, units->shared_file.dwarf);
	units->lowest_code = lowest_code(units->image);

	/* The units' own ranges are used, as clang writes no .debug_aranges. */
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(units->file.dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;) {
		if (!die.addr || type == DW_UT_type)
			continue;
		const struct unit *unit = intern_unit(units, &die);
		for (struct code_range range = { 0 }; unit_next_range(units, unit, &die, &range);)
			intervals_add(&units->ranges, range.start, range.end,
				      units->by_cu.count - 1);
	}
	units->listed_count = units->by_cu.count;
}

void units_deinit(struct units *units)
{
	for (uint32_t i = 0; i < units->by_cu.count; i++) {
		struct unit *unit = units_at(units, i);
		VECTOR_FOR_EACH (function, &unit->functions)
			range_map_clear(&function->innermost);
		VECTOR_FREE(&unit->functions);
		intervals_deinit(&unit->function_ranges);
		line_table_deinit(&unit->lines);
		split_unit_close(&unit->split);
		free(unit);
	}
	table_deinit(&units->by_cu);
	intervals_deinit(&units->ranges);
	dwarf_file_close(&units->file);
	dwarf_file_close(&units->shared_file);
	elf_image_destroy(units->shared);
	split_places_deinit(&units->places);
}

Dwarf_Die *unit_root(struct units *units, struct unit *unit)
{
	if (unit->root.addr)
		return &unit->root;
	unit->root = unit->die;
	const char *split_name = split_unit_name(&unit->die);
	if (!split_name)
		return &unit->root;
	if (split_unit_open(&unit->split, &units->places, units->image, &unit->die)) {
		unit->root = unit->split.die;
		dwarf_lowpc(&unit->die, &unit->split_base);
	} else if (!units->missing_split_count++) {
		units->missing_split = split_name;
	}
	return &unit->root;
}

struct unit *unit_of_attribute(struct units *units, struct unit *unit, Dwarf_Attribute *attribute)
{
	Dwarf_Die die;
	if (dwarf_cu_getdwarf(attribute->cu) == unit->split.file.dwarf ||
	    !dwarf_cu_die(attribute->cu, &die, NULL, NULL, NULL, NULL, NULL, NULL))
		return unit;
	return intern_unit(units, &die);
}

/* dwarf_formudata() would check it against .debug_line, which libdw has not been given. */
static bool find_line_offset(struct unit *unit, const struct elf_image *image, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	uint8_t size;
	if (!dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute) ||
	    dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, NULL, NULL, NULL, &size) != 0)
		return false;
	struct cursor c = cursor_over(elf_image_debug_bytes(image, ".debug_info"),
				      elf_image_is_swapped(image));
	cursor_seek(&c, (uintptr_t)attribute.valp - (uintptr_t)c.data);
	*offset = size == sizeof(uint64_t) ? cursor_u64(&c) : cursor_u32(&c);
	return !c.overrun;
}

struct line_table *unit_lines(struct units *units, struct unit *unit)
{
	if (unit->has_lines)
		return &unit->lines;
	unit->has_lines = true;
	const bool is_shared = dwarf_cu_getdwarf(unit->die.cu) == units->shared_file.dwarf;
	const struct elf_image *image = is_shared ? units->shared : units->image;
	Dwarf_Attribute attribute;
	struct line_source source = {
		.strings = elf_image_debug_bytes(image, ".debug_str"),
		.line_strings = elf_image_debug_bytes(image, ".debug_line_str"),
		.is_swapped = elf_image_is_swapped(image),
		.folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute)),
		.lowest_code = units->lowest_code,
	};
	if (units->shared)
		source.shared_strings = elf_image_debug_bytes(units->shared, ".debug_str");
	uint64_t offset;
	if (!find_line_offset(unit, image, &offset))
		return &unit->lines;
	struct cursor program = cursor_over(elf_image_debug_bytes(image, ".debug_line"), false);
	cursor_seek(&program, offset);
	source.program = cursor_rest(&program);
	line_table_read(&unit->lines, &source);
	return &unit->lines;
}

static void add_function(struct units *units, struct unit *unit, Dwarf_Die *die)
{
	bool is_live = false;
	for (struct code_range range = { 0 }; unit_next_range(units, unit, die, &range);
	     is_live = true)
		intervals_add(&unit->function_ranges, range.start, range.end,
			      unit->functions.count);
	if (is_live)
		VECTOR_PUSH(&unit->functions, (struct unit_function){ .die = *die });
}

/* `level` is the listing that reaches the children of `parent`; only `wanted`'s are added. */
static void list_children(struct units *units, struct unit *unit, Dwarf_Die *parent,
			  enum listing level, enum listing wanted, int depth)
{
	Dwarf_Die die;
	if (depth > DWARF_MAX_NESTING || level > wanted || dwarf_child(parent, &die) != 0)
		return;
	do {
		const int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram && level == wanted &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
			add_function(units, unit, &die);
		const bool is_open = tag == DW_TAG_namespace || tag == DW_TAG_module;
		list_children(units, unit, &die, is_open ? level : LISTED_ALL, wanted, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

void unit_list_functions(struct units *units, struct unit *unit, enum listing listing)
{
	while (unit->listing < listing)
		list_children(units, unit, unit_root(units, unit), LISTED_TOP, ++unit->listing, 0);
}
