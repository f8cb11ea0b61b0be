/*
 * inlined_names: gives an inlined function the name that its out-of-line copy has, where its DIE
 * has no mangled name: with g++ if other files cannot call it, and with LLVM's line tables only.
 */
#ifndef CONVERT_CATALOG_INLINED_NAMES_H
#define CONVERT_CATALOG_INLINED_NAMES_H

#include "convert/catalog/build.h"

struct known_copy;

/* All zeros is "nothing read". */
struct inlined_names {
	bool is_indexed;
	struct table by_last_part; /* An index into `copies`, plus one. */
	VECTOR(struct known_copy) copies;
};

void inlined_names_deinit(struct inlined_names *names);

/* `depth` is 1 for a call in the function itself. The caller frees it; NULL if it has no name. */
char *inlined_names_symbol(struct inlined_names *names, struct build *build,
			   struct source_function call, size_t depth);

#endif
