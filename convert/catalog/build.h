/*
 * build: one ELF file that ran, and all that has been learnt from it. Nothing here depends on an
 * input. Each part is read when it is first needed, and lasts until the build is destroyed.
 */
#ifndef CONVERT_CATALOG_BUILD_H
#define CONVERT_CATALOG_BUILD_H

#include "convert/catalog/debug_files.h"
#include "convert/catalog/definitions.h"
#include "convert/dwarf/folded_code.h"
#include "convert/elf/elf_symbols.h"
#include "convert/go/pclntab.h"

/* What a higher layer learns of a build embeds this, and so ends with the build. */
struct build_extension {
	void (*destroy)(struct build_extension *self);
};

struct build {
	const struct debug_search *search;
	struct elf_image *image; /* It may be a debug-only file. */
	char *path;		 /* Where it ran from; NULL if it needs no separate debug file. */
	uint32_t references;	 /* See catalog.h. */
	struct build_extension *names;	    /* NULL until an address is named. */
	struct build_extension *rule_cache; /* NULL until it is unwound through. */
	uint64_t spooled_at; /* If it was embedded, its offset in the spool, plus one. */

	bool debug_image_sought;
	struct elf_image *debug_image;
	bool go_table_sought;
	struct go_table *go_table;
	bool has_symbols;
	struct elf_symbols symbols;
	bool has_bounds;
	struct symtab bounds;
	bool debug_info_sought;
	struct debug_info *debug_info;
	struct codeless_functions codeless;
};

/* Takes `image`. */
NEVER_NULL struct build *build_create(const struct debug_search *search, struct elf_image *image,
				      const char *path);
void build_destroy(struct build *build);

/* The separate debug file, or NULL. */
const struct elf_image *build_debug_image(struct build *build);
/* NULL unless it is a Go program. */
const struct go_table *build_go_table(struct build *build);
NEVER_NULL struct elf_symbols *build_symbols(struct build *build);
/* The bounds of its functions, by their unwind information. */
NEVER_NULL struct symtab *build_bounds(struct build *build);
/* Those of the function at an address, or NULL. */
const struct symbol *build_bounds_at(struct build *build, uint64_t address);
/* False unless the address is in Go code. */
bool build_go_function(struct build *build, uint64_t address, struct go_function *out);
/* NULL if it has no DWARF. */
struct debug_info *build_debug_info(struct build *build);
/* True if DWARF that has been opened gives the address a line. */
bool build_has_line(const struct build *build, uint64_t address);
/* As codeless_functions_find(); the build has DWARF. */
struct source_function build_codeless_function(struct build *build, const char *symbol);

/* What was needed of its debug information so far, and not found. The caller frees it; or NULL. */
char *build_missing_piece(const struct build *build);
/* The name of the debug file that it links to, if that was not found; or NULL. */
const char *build_missing_debug_file(const struct build *build);

#endif
