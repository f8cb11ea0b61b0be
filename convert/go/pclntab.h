/*
 * pclntab: a Go binary's functions, lines, inlined calls and frame sizes, from the table that its
 * runtime uses for tracebacks. Strings point into the image, which must outlive the table.
 */
#ifndef CONVERT_GO_PCLNTAB_H
#define CONVERT_GO_PCLNTAB_H

#include "convert/elf/elf_symbols.h"
#include "convert/go/module.h"

struct go_table;

/* NULL unless the image is from Go 1.18 or later. The caller frees it. */
struct go_table *go_table_open(const struct elf_image *image);

struct go_function {
	uint64_t start;
	uint64_t end; /* With the padding behind it. */
	const char *name;
	bool is_outermost;
	bool moves_sp; /* In ways that its frame sizes do not tell. */

	/* Offsets of its tables; 0 for none. */
	uint32_t sizes, files, lines, inlined;
	uint32_t first_file;
	uint32_t inline_tree; /* UINT32_MAX for none. */
};

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *out);

/* How far the stack pointer has moved since the function was entered. False in its padding. */
bool go_frame_size(const struct go_table *table, const struct go_function *function,
		   uint64_t address, uint32_t *size);

/* Replaces the symbols of Go functions, so that a stripped and a plain build have the same. */
void go_table_add_symbols(const struct go_table *table, struct elf_symbols *symbols);

struct go_source {
	const char *inlined; /* NULL if the code is the function's own. */
	uint64_t call;	     /* Of inlined code: an address whose source is the call. */
	const char *file;    /* NULL if not known. */
	uint32_t line;
};

struct go_source go_source_at(const struct go_table *table, const struct go_function *function,
			      uint64_t address);

#endif
