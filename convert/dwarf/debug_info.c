#include "convert/dwarf/debug_info.h"

#include <dwarf.h>

#include "convert/dwarf/die_names.h"

#define NO_CALL SIZE_MAX
/* Each unit that had a copy of an inline function may claim the one that the linker kept. */
#define MAX_RIVAL_UNITS 16

struct inlined_call {
	Dwarf_Die die;
	size_t caller; /* Or NO_CALL. */
};

struct debug_info *debug_info_create(const struct elf_image *image, struct elf_image *shared,
				     struct split_places places)
{
	struct debug_info *info = must_calloc(1, sizeof(*info));
	info->units = (struct units){ .image = image, .shared = shared, .places = places };
	units_open(&info->units);
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	units_deinit(&info->units);
	VECTOR_FREE(&info->calls);
	free(info);
}

/* What holds an address. Either may be NULL. */
struct holder {
	struct unit *unit;
	struct unit_function *function;
};

/* gold leaves dropped code at its offset in its section, so one that starts at the symbol wins. */
static struct unit_function *function_in(struct unit *unit, uint64_t address, uint64_t start,
					 bool *is_exact)
{
	const struct interval *best = NULL;
	INTERVALS_FOR_EACH_AT (range, &unit->function_ranges, address) {
		*is_exact = range->start == start || !start;
		if (!best || *is_exact)
			best = range;
		if (*is_exact)
			break;
	}
	return best ? &unit->functions.items[best->value] : NULL;
}

/* Only a function described inside a type or another function needs all of its unit read. */
static struct holder find_holder(struct debug_info *info, uint64_t address, uint64_t start)
{
	struct holder found = { 0 };
	int tried = 0;
	INTERVALS_FOR_EACH_AT (range, &info->units.ranges, address) {
		struct holder holder = { units_at(&info->units, range->value), NULL };
		bool is_exact = false;
		for (enum listing listing = LISTED_TOP; !is_exact && listing <= LISTED_ALL;
		     listing++) {
			unit_list_functions(&info->units, holder.unit, listing);
			holder.function = function_in(holder.unit, address, start, &is_exact);
		}
		if (!found.unit || is_exact)
			found = holder;
		if (is_exact || ++tried == MAX_RIVAL_UNITS)
			break;
	}
	return found;
}

struct source_function debug_info_function(struct debug_info *info, uint64_t address)
{
	const struct holder holder = find_holder(info, address, address);
	return holder.function ? (struct source_function){ holder.function->die, holder.unit } :
				 (struct source_function){ 0 };
}

void debug_info_all_functions(struct debug_info *info, uint64_t address,
			      struct source_functions *out)
{
	int tried = 0;
	find_holder(info, address, address);
	INTERVALS_FOR_EACH_AT (unit_range, &info->units.ranges, address) {
		struct unit *unit = units_at(&info->units, unit_range->value);
		unit_list_functions(&info->units, unit, LISTED_TOP);
		INTERVALS_FOR_EACH_AT (range, &unit->function_ranges, address) {
			if (range->start == address)
				VECTOR_PUSH(
					&out->list,
					(struct source_function){
						unit->functions.items[range->value].die, unit });
		}
		if (++tried == MAX_RIVAL_UNITS)
			break;
	}
}

/* A call goes in before those inside it, which then cover it. */
static void index_calls(struct debug_info *info, struct holder holder, Dwarf_Die *parent,
			size_t caller, int depth)
{
	Dwarf_Die die;
	if (depth > DWARF_MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		const int tag = dwarf_tag(&die);
		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block)
			index_calls(info, holder, &die, caller, depth + 1);
		if (tag != DW_TAG_inlined_subroutine)
			continue;
		for (struct code_range range = { 0 };
		     unit_next_range(&info->units, holder.unit, &die, &range);)
			range_map_insert(
				&holder.function->innermost,
				(struct range){ range.start, range.end, NULL, info->calls.count });
		VECTOR_PUSH(&info->calls, (struct inlined_call){ die, caller });
		index_calls(info, holder, &die, info->calls.count - 1, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static size_t innermost_call(struct debug_info *info, struct holder holder, uint64_t address)
{
	if (!holder.function)
		return NO_CALL;
	if (!holder.function->is_indexed)
		index_calls(info, holder, &holder.function->die, NO_CALL, 0);
	holder.function->is_indexed = true;
	const struct range *range = range_map_find(&holder.function->innermost, address);
	return range ? (size_t)range->value : NO_CALL;
}

static struct source_line line_of_attributes(struct debug_info *info, struct unit *unit,
					     Dwarf_Attribute *file, Dwarf_Attribute *line)
{
	Dwarf_Word file_number, line_number;
	if (dwarf_formudata(file, &file_number) != 0 || dwarf_formudata(line, &line_number) != 0)
		return (struct source_line){ 0 };
	struct line_table *table =
		unit_lines(&info->units, unit_of_attribute(&info->units, unit, file));
	return (struct source_line){ line_table_path(table, file_number), (uint32_t)line_number };
}

struct source_line debug_info_declaration(struct debug_info *info, struct source_function function,
					  const char **folder)
{
	Dwarf_Attribute file, line;
	if (!die_attribute(&function.die, DW_AT_decl_file, &file))
		return (struct source_line){ 0 };
	struct unit *unit = unit_of_attribute(&info->units, function.unit, &file);
	*folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &line));
	return line_of_attributes(info, unit, &file,
				  die_attribute(&function.die, DW_AT_decl_line, &line));
}

static struct source_line calling_line(struct debug_info *info, struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute file, line;
	return line_of_attributes(info, unit, dwarf_attr(call, DW_AT_call_file, &file),
				  dwarf_attr(call, DW_AT_call_line, &line));
}

/* Each folded function keeps its sequence, whose first line is the nearest after its own. */
static const struct interval *sequence_of_chosen(struct debug_info *info, struct line_table *table,
						 const struct frame_query *query)
{
	const char *folder;
	const struct source_line own = debug_info_declaration(info, query->chosen, &folder);
	const struct interval *best = NULL;
	uint32_t nearest = UINT32_MAX;
	INTERVALS_FOR_EACH_AT (range, &table->ranges, query->address) {
		const struct line_row *first =
			&table->rows.items[table->sequences.items[range->value].first];
		const char *file = line_table_path(table, first->file);
		if (file && own.file && strcmp(file, own.file) == 0 && first->line >= own.line &&
		    first->line < nearest) {
			best = range;
			nearest = first->line;
		}
	}
	return best;
}

static struct source_line running_line(struct debug_info *info, struct unit *unit,
				       const struct frame_query *query)
{
	struct line_table *table = unit_lines(&info->units, unit);
	const struct interval *range = query->chosen.unit ?
					       sequence_of_chosen(info, table, query) :
					       intervals_next(&table->ranges, query->address, NULL);
	if (!range)
		return (struct source_line){ 0 };
	const struct line_row *row = line_table_row(table, range, query->address);
	return (struct source_line){ line_table_path(table, row->file), row->line };
}

/* It has no function if the linker took the addresses out of its DIE. */
static struct holder holder_of_chosen(struct frame_query *query)
{
	struct holder holder = { query->chosen.unit, NULL };
	INTERVALS_FOR_EACH_AT (range, &holder.unit->function_ranges, query->address) {
		if (holder.unit->functions.items[range->value].die.addr == query->chosen.die.addr)
			holder.function = &holder.unit->functions.items[range->value];
	}
	return holder;
}

void debug_info_frames(struct debug_info *info, struct frame_query query, struct source_frames *out)
{
	out->list.count = 0;
	struct holder holder = find_holder(info, query.address, query.symbol_start);
	if (query.chosen.unit)
		holder = holder_of_chosen(&query);
	struct source_line at = { 0 };
	if (holder.unit && query.with_lines)
		at = running_line(info, holder.unit, &query);
	for (size_t index = innermost_call(info, holder, query.address); index != NO_CALL;) {
		struct inlined_call *call = &info->calls.items[index];
		VECTOR_PUSH(&out->list, (struct source_frame){ { call->die, holder.unit }, at });
		if (query.with_lines)
			at = calling_line(info, holder.unit, &call->die);
		index = call->caller;
	}
	struct source_frame outermost = { .at = at };
	if (holder.function)
		outermost.function = (struct source_function){ holder.function->die, holder.unit };
	VECTOR_PUSH(&out->list, outermost);
}

uint64_t debug_info_out_of_line(struct debug_info *info, struct source_function inlined)
{
	const Dwarf_Die origin = die_origin(&inlined.die);
	unit_list_functions(&info->units, inlined.unit, LISTED_ALL);
	VECTOR_FOR_EACH (function, &inlined.unit->functions) {
		struct code_range range = { 0 };
		if (die_origin(&function->die).addr == origin.addr &&
		    unit_next_range(&info->units, inlined.unit, &function->die, &range))
			return range.start;
	}
	return 0;
}

uint64_t debug_info_next_line(struct debug_info *info, uint64_t address)
{
	const struct interval *unit = intervals_next(&info->units.ranges, address, NULL);
	if (!unit)
		return UINT64_MAX;
	struct line_table *table = unit_lines(&info->units, units_at(&info->units, unit->value));
	const struct interval *range = intervals_next(&table->ranges, address, NULL);
	return range ? line_table_row(table, range, address)[1].address : UINT64_MAX;
}
