/*
 * definitions: the functions of one binary or runtime that some input has asked about.
 * A definition's address is the function's identity: it is the same for every input, for each
 * place where the function was inlined, and for the copies that a compiler makes of it.
 */
#ifndef CONVERT_CATALOG_DEFINITIONS_H
#define CONVERT_CATALOG_DEFINITIONS_H

#include "convert/dwarf/debug_info.h"

/* One sighting of a function. With only a symbol, all of that name are one. */
struct sighting {
	const char *symbol;	       /* It may be mangled. */
	const char *name;	       /* NULL for the demangled symbol. */
	uint64_t address;	       /* Where its code starts; 0 if that tells nothing. */
	struct source_function source; /* Its DIE, if that is at hand. */
};

/* What tells a function from others of its name. It owns the strings, and any may be NULL. */
struct origin {
	char *parameters; /* In Rust, the type arguments or the closure's number. */
	char *file;	  /* With no line, only the name that the symbol table gives. */
	uint32_t line;
	bool has_twin; /* With no line: its symbol does not say which function it is a clone of. */
};

struct definition {
	char *name; /* As it is shown. */
	char *symbol;
	uint64_t address;
	struct source_function source;
	bool has_origin; /* It is sought only once another function has the name. */
	struct origin origin;
	struct definition *namesake; /* The next in a ring of all that have the name. */
};

struct definitions {
	struct table by_name; /* A pointer into each ring. */
	/* Adds what the binary tells to `origin`. May be NULL. */
	void (*describe)(struct definitions *self, struct definition *definition);
};

void definitions_init(struct definitions *definitions);
void definitions_deinit(struct definitions *definitions);

/* The result lasts as long as `definitions`. Each call demangles, so callers keep it. */
NEVER_NULL const struct definition *definitions_intern(struct definitions *definitions,
						       struct sighting sighting);

/*
 * What tells it from the others of its name that have been seen so far: its parameters, its source
 * file, or failing those its address. The caller frees it; NULL if there are no others.
 */
char *definition_qualifier(const struct definition *definition);
/* The name with the qualifier, for the caller to free: `area(int)`, `step (first.c)`. */
NEVER_NULL char *qualified_name(const char *name, const char *qualifier);

#endif
