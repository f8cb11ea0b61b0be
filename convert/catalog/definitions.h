/*
 * definitions: the functions of one binary or runtime that some input has asked about.
 * A definition's address is the function's identity: it is the same for every input.
 */
#ifndef CONVERT_CATALOG_DEFINITIONS_H
#define CONVERT_CATALOG_DEFINITIONS_H

#include "libutil/table.h"

struct definition {
	char *name; /* As it is shown. */
};

struct definitions {
	struct table by_symbol; /* Pointers, by the raw name. */
	struct table by_name;	/* The same, by the name that is shown; it owns them. */
};

void definitions_init(struct definitions *definitions);
void definitions_deinit(struct definitions *definitions);

/* `symbol` may be mangled. The result lasts as long as `definitions`. */
NEVER_NULL const struct definition *definitions_intern(struct definitions *definitions,
						       const char *symbol);

#endif
