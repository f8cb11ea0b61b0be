/*
 * kallsyms: kernel function names from /proc/kallsyms or a copy of it.
 * The file gives no sizes, so a symbol ends at the next one, and never runs past the end of the
 * kernel's text. Code that the kernel generates (BPF, trampolines) has no bounds and gets no name.
 */
#ifndef LIBUTIL_BINARY_KALLSYMS_H
#define LIBUTIL_BINARY_KALLSYMS_H

#include "libutil/binary/symtab.h"
#include "libutil/buffer.h"
#include "libutil/error.h"

struct kallsyms_line {
	uint64_t address;
	char type; /* In lower case. */
	const char *name;
	const char *module; /* Without its brackets; NULL for the kernel itself. */
};

/* All zeros is empty. */
struct kallsyms {
	struct buffer text;
	struct symtab symtab;
	struct span cache; /* A mapped file, in place of those two; see kallsyms_cache.h. */
	struct span cache_offsets;
	uint64_t text_address; /* Of _text and _stext; 0 if absent. */
	uint64_t stext_address;
	size_t line_count; /* With lines but no symbols, the addresses were hidden from us. */
};

/* Cuts a line up in place; false if it is not a symbol. */
bool kallsyms_parse_line(char *line, struct kallsyms_line *out);

/* Parses what `kallsyms->text` holds. */
void kallsyms_parse(struct kallsyms *kallsyms);
MUST_CHECK struct error *kallsyms_load(struct kallsyms *kallsyms, const char *path);
void kallsyms_deinit(struct kallsyms *kallsyms);

static inline bool kallsyms_has_symbols(const struct kallsyms *kallsyms)
{
	return kallsyms->symtab.symbols.count || kallsyms->cache_offsets.size;
}

/* The module of a symbol of this table, or NULL. */
const char *kallsyms_module(const struct symbol *symbol);

#endif
