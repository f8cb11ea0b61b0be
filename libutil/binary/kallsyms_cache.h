/*
 * kallsyms_cache: the running kernel's symbols in a file that is searched in place. The kernel
 * takes some 50 ms to print them, which a busy target or a short conversion would feel each time.
 */
#ifndef LIBUTIL_BINARY_KALLSYMS_CACHE_H
#define LIBUTIL_BINARY_KALLSYMS_CACHE_H

#include "libutil/binary/kallsyms.h"
#include "libutil/table.h"

/* Where the symbols are kept from one run to the next. */
struct kallsyms_store {
	const char *folder; /* NULL for nowhere. */
	uint64_t limit;	    /* Of the file's size. */
	struct key key;	    /* See kernel_mappings_key(). */
};

/* From the store if it has this key; else from `proc`, and then they are stored if they can be. */
MUST_CHECK struct error *kallsyms_load_running(struct kallsyms *kallsyms, const char *proc,
					       const struct kallsyms_store *store);

/* Wherever they came from. The name lasts as long as `kallsyms`. */
bool kallsyms_find(struct kallsyms *kallsyms, uint64_t address, struct symbol *out);

#endif
