/*
 * units: one file's DWARF, by compilation unit. A unit's split file, its functions and its lines
 * are each read when they are first needed.
 */
#ifndef CONVERT_DWARF_UNITS_H
#define CONVERT_DWARF_UNITS_H

#include "convert/dwarf/line_table.h"
#include "convert/dwarf/split_units.h"
#include "libutil/range_map.h"

#define DWARF_MAX_NESTING 512

/* A function that has code. */
struct unit_function {
	Dwarf_Die die;
	bool is_indexed;
	struct range_map innermost; /* Its inlined calls; see debug_info.c. */
};

enum listing { LISTED_NONE, LISTED_TOP, LISTED_ALL };

struct unit {
	Dwarf_Die die;
	Dwarf_Die
		root; /* The parent of its DIEs, which differs in a split unit; see unit_root(). */
	struct split_unit split;
	uint64_t split_base; /* What a split unit's range lists count from. */
	enum listing listing;
	VECTOR(struct unit_function) functions;
	struct intervals function_ranges; /* Each value is an index into `functions`. */
	bool has_lines;
	struct line_table lines;
};

struct units {
	const struct elf_image *image;
	struct elf_image *shared; /* dwz's common file, or NULL. */
	struct split_places places;
	struct dwarf_file file, shared_file;
	uint64_t lowest_code;
	struct table by_cu;	   /* Pointers, by libdw's handle. */
	struct intervals ranges;   /* Each value is an index into `by_cu`. */
	uint32_t listed_count;	   /* The units after these are dwz's and libdw's finds. */
	const char *missing_split; /* The first that was needed and not found, and how many. */
	size_t missing_split_count;
};

/* The caller has set `image`, `shared` and `places`; the last two become the units' own. */
void units_open(struct units *units);
void units_deinit(struct units *units);

static inline struct unit *units_at(const struct units *units, size_t index)
{
	return table_pointer_at(&units->by_cu, (uint32_t)index);
}

NEVER_NULL Dwarf_Die *unit_root(struct units *units, struct unit *unit);
NEVER_NULL struct line_table *unit_lines(struct units *units, struct unit *unit);
/* Lists the functions at the unit's top and in its namespaces, or those in types and functions too.
 */
void unit_list_functions(struct units *units, struct unit *unit, enum listing listing);

/* The unit whose file numbers a DIE's attribute uses, if `unit` led to that DIE. */
NEVER_NULL struct unit *unit_of_attribute(struct units *units, struct unit *unit,
					  Dwarf_Attribute *attribute);

/* Starts as zeros. */
struct code_range {
	uint64_t start, end;
	Dwarf_Addr base;
	ptrdiff_t next;
};

/* Steps through the ranges of a DIE of `unit`, without those that the linker dropped. */
bool unit_next_range(const struct units *units, const struct unit *unit, Dwarf_Die *die,
		     struct code_range *range);

#endif
