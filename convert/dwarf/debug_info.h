/*
 * debug_info: the function, inlined functions and source line at an address, from one file's DWARF.
 * A function is indexed when an address first falls in it. Strings last as long as the debug_info.
 */
#ifndef CONVERT_DWARF_DEBUG_INFO_H
#define CONVERT_DWARF_DEBUG_INFO_H

#include "convert/dwarf/units.h"

/* A function's DIE, and the unit that led to it. */
struct source_function {
	Dwarf_Die die;
	struct unit *unit; /* NULL for none. */
};

struct source_line {
	const char *file; /* NULL if not known. */
	uint32_t line;
};

/* A function, and the line in it that was running. */
struct source_frame {
	struct source_function function;
	struct source_line at;
};

struct source_frames {
	VECTOR(struct source_frame) list;
};

struct source_functions {
	VECTOR(struct source_function) list;
};

struct inlined_call;

struct debug_info {
	struct units units;
	VECTOR(struct inlined_call) calls;
};

/* It takes `shared`, dwz's common file, which may be NULL, and the contents of `places`. */
NEVER_NULL struct debug_info *debug_info_create(const struct elf_image *image,
						struct elf_image *shared,
						struct split_places places);
void debug_info_destroy(struct debug_info *info); /* Accepts NULL. */

struct frame_query {
	uint64_t address;
	uint64_t symbol_start; /* Of the symbol that holds it, or 0. */
	bool with_lines;
	/* Of the functions that were folded into this code, the one that ran; else none. */
	struct source_function chosen;
};

/*
 * Replaces `out` with the inlined functions at the address, innermost first, and then the
 * function that they are all in. There is always that last frame, even if nothing is known of it.
 */
void debug_info_frames(struct debug_info *info, struct frame_query query,
		       struct source_frames *out);

/* The function that starts at `address`; none if there is none. */
struct source_function debug_info_function(struct debug_info *info, uint64_t address);
/* Appends each function that claims to start there, as gold leaves the ones that it folds. */
void debug_info_all_functions(struct debug_info *info, uint64_t address,
			      struct source_functions *out);

/* The start of a copy of an inlined function that its unit holds out of line; 0 if there is none.
 */
uint64_t debug_info_out_of_line(struct debug_info *info, struct source_function inlined);

/* Where the function is defined, and the folder that a relative path starts from, or NULL. */
struct source_line debug_info_declaration(struct debug_info *info, struct source_function function,
					  const char **folder);

/* The first address after this one where the line changes; UINT64_MAX if it has no line. */
uint64_t debug_info_next_line(struct debug_info *info, uint64_t address);

#endif
