/*
 * owners: whose code a symbol's address holds. Several symbols there may be one function and its
 * aliases, or distinct functions whose identical code was folded into one copy.
 */
#ifndef CONVERT_CATALOG_OWNERS_H
#define CONVERT_CATALOG_OWNERS_H

#include "convert/catalog/build.h"

struct owner {
	char *symbol;
	struct source_function source; /* None if it has not been found. */
};

struct owners {
	VECTOR(struct owner) list;
	bool share_source; /* They are instances of one template, so its lines are true of all. */
};

/* There is at least one. It reads DWARF only if the symbols leave a doubt. */
struct owners owners_of(struct build *build, const struct symbol *symbol);
void owners_deinit(struct owners *owners);

/* Of several, a name that shows them: `idle | runs`. The caller frees it. */
NEVER_NULL char *owners_name(const struct owners *owners);
/* The one that a DIE declares; NULL unless there is exactly one. */
struct owner *owners_find(const struct owners *owners, Dwarf_Die *die);

#endif
