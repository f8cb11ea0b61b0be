/*
 * symtab: finds the symbol that holds an address. All zeros is an empty table.
 * Of several names for one address, the same one wins whatever order they came in.
 */
#ifndef LIBUTIL_BINARY_SYMTAB_H
#define LIBUTIL_BINARY_SYMTAB_H

#include "libutil/base.h"

/* The lower, the better known a name is likely to be. */
enum symbol_rank { SYMBOL_GLOBAL, SYMBOL_WEAK, SYMBOL_LOCAL, SYMBOL_LABEL };

struct symbol {
	uint64_t start;	  /* First, for radix_sort(). */
	const char *name; /* Outlives the table. */
	uint32_t size;
	uint32_t rank : 2;
	uint32_t size_is_limit : 1; /* The size is unknown: it ends there, or at the next symbol. */
	uint32_t is_outdated : 1;   /* It is a version that is kept for old programs. */
	uint32_t outer : 28;	    /* How far back the symbol that encloses this one is, or 0. */
};

struct symtab {
	VECTOR(struct symbol) symbols;
	size_t sorted_count;
	/* For each equal part of the addresses, the last symbol that starts before the next part.
	 */
	VECTOR(uint32_t) parts;
	unsigned part_shift;
	VECTOR(struct symbol) aliases; /* The names that did not win, by address. */
};

void symtab_deinit(struct symtab *symtab);
void symtab_add(struct symtab *symtab, struct symbol symbol);
/* Does the sorting that the next symtab_find() would. */
void symtab_arrange(struct symtab *symtab);
/* NULL if no symbol holds the address. The pointer is valid until the next symtab_add(). */
const struct symbol *symtab_find(struct symtab *symtab, uint64_t address);
/* Until this address, symtab_find() gives the same as for `address`. */
uint64_t symtab_next_edge(struct symtab *symtab, uint64_t address);
/* The other names of a symbol that was found, the best first, if the table was filled at once. */
const struct symbol *symtab_aliases(const struct symtab *symtab, const struct symbol *symbol,
				    size_t *count);

/* Libraries hide inner names behind underscores; those of C++, Rust and the vdso are no such sign.
 */
size_t symbol_underscores(const char *name);

#endif
