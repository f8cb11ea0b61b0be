/*
 * folded_code: what DWARF tells of identical functions that a linker or compiler made into one.
 */
#ifndef CONVERT_DWARF_FOLDED_CODE_H
#define CONVERT_DWARF_FOLDED_CODE_H

#include "convert/dwarf/debug_info.h"

/* The functions that are defined in the source but have no code of their own. All zeros is unread.
 */
struct codeless_functions {
	bool is_read;
	bool is_partial; /* The DWARF is too large to read for this, or a piece of it is missing. */
	struct table by_name; /* struct source_function, by die_symbol(). */
};

void codeless_functions_deinit(struct codeless_functions *functions);
/* It reads all units on first use. None if there is no such function. */
struct source_function codeless_functions_find(struct codeless_functions *functions,
					       struct debug_info *info, const char *symbol);

/* The function that the source calls where `caller` gets back to `address`; else none. */
struct source_function folded_code_callee(struct source_function caller, uint64_t address);

#endif
