/*
 * kallsyms_cache: the kernel's symbols in a file that is searched in place. The kernel takes some
 * 50 ms to print them, which a busy target would pay for in every run. All zeros is closed.
 */
#ifndef RECORD_OUTPUT_KALLSYMS_CACHE_H
#define RECORD_OUTPUT_KALLSYMS_CACHE_H

#include "libutil/binary/symtab.h"
#include "libutil/table.h"

struct kallsyms_cache {
	struct span file;
	struct span offsets; /* Of the symbols, in order of address. */
};

/* `key` stands for the boot, and for the modules and their places. False if it is of another. */
bool kallsyms_cache_open(struct kallsyms_cache *cache, const char *folder, struct key key);
void kallsyms_cache_close(struct kallsyms_cache *cache);

/* The name is valid until the cache is closed. */
bool kallsyms_cache_find(const struct kallsyms_cache *cache, uint64_t address, struct symbol *out);

/* Replaces the file, if it can, and if the new one has at most `limit` bytes. */
void kallsyms_cache_save(const char *folder, struct key key, const struct symtab *symtab,
			 uint64_t limit);

#endif
