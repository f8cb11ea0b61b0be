#include "convert/dwarf/folded_code.h"

#include <dwarf.h>

#include "convert/dwarf/die_names.h"

/* About a third of a second's reading. */
#define MAX_SCANNED_BYTES (64 * MIB)

void codeless_functions_deinit(struct codeless_functions *functions)
{
	table_deinit(&functions->by_name);
}

static void add_codeless(struct codeless_functions *functions, struct units *units,
			 struct unit *unit, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		const int tag = dwarf_tag(&die);
		if (tag == DW_TAG_namespace)
			add_codeless(functions, units, unit, &die, depth + 1);
		if (tag != DW_TAG_subprogram || dwarf_hasattr(&die, DW_AT_declaration) ||
		    unit_next_range(units, unit, &die, &(struct code_range){ 0 }))
			continue;
		const char *name = die_symbol(&die);
		struct source_function *known =
			name ? table_ensure(&functions->by_name, key_text(name, 0)) : NULL;
		/* The one whose code the linker took away is in the unit that has its lines. */
		if (known && (!known->unit || dwarf_hasattr(&die, DW_AT_low_pc)))
			*known = (struct source_function){ die, unit };
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void read_codeless(struct codeless_functions *functions, struct units *units)
{
	functions->is_read = true;
	table_init(&functions->by_name, sizeof(struct source_function));
	uint64_t scanned = elf_image_debug_bytes(units->image, ".debug_info").size;
	for (uint32_t i = 0; i < units->listed_count && scanned <= MAX_SCANNED_BYTES; i++) {
		struct unit *unit = units_at(units, i);
		Dwarf_Die *root = unit_root(units, unit);
		add_codeless(functions, units, unit, root, 0);
		Dwarf_Off size = 0;
		dwarf_nextcu(unit->split.file.dwarf, 0, &size, NULL, NULL, NULL, NULL);
		scanned += size;
	}
	functions->is_partial = scanned > MAX_SCANNED_BYTES || units->missing_split_count;
}

struct source_function codeless_functions_find(struct codeless_functions *functions,
					       struct debug_info *info, const char *symbol)
{
	if (!functions->is_read)
		read_codeless(functions, &info->units);
	const struct source_function *found = table_find(&functions->by_name, key_text(symbol, 0));
	return found ? *found : (struct source_function){ 0 };
}

/* DWARF 5 renumbered what began as GNU's extension. */
static bool find_callee(Dwarf_Die *parent, uint64_t address, Dwarf_Die *callee, int depth)
{
	Dwarf_Die die;
	if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		const int tag = dwarf_tag(&die);
		const bool is_gnu = tag == DW_TAG_GNU_call_site;
		Dwarf_Attribute attribute;
		Dwarf_Addr returns_to;
		if (!is_gnu && tag != DW_TAG_call_site) {
			if (find_callee(&die, address, callee, depth + 1))
				return true;
		} else if (dwarf_formaddr(dwarf_attr(&die,
						     is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
						     &attribute),
					  &returns_to) == 0 &&
			   returns_to == address) {
			*callee = die;
			return die_follow(callee,
					  is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

struct source_function folded_code_callee(struct source_function caller, uint64_t address)
{
	Dwarf_Die callee;
	return caller.unit && find_callee(&caller.die, address, &callee, 0) ?
		       (struct source_function){ callee, caller.unit } :
		       (struct source_function){ 0 };
}
