/*
 * build_names: the function, inlined functions and lines at an address of a build.
 * Code that several functions were folded into has a name that shows them all, unless its caller
 * tells which of them ran. It has lines only if they are known to be those of the one that ran.
 */
#ifndef CONVERT_CATALOG_BUILD_NAMES_H
#define CONVERT_CATALOG_BUILD_NAMES_H

#include "convert/catalog/build.h"

/* An address, and in folded code the function that ran there: a number from 1, or 0 if not known.
 */
struct code_address {
	uint64_t address;
	uint32_t choice;
};

struct named_code {
	const struct definition *definition; /* NULL if no symbol holds the address. */
	uint64_t offset;		     /* From the symbol's start. */
	bool is_folded; /* It is one of several functions, and none is chosen. */
};

struct named_code build_function_at(struct build *build, struct code_address at);

/* The choice for folded code that was called from `caller`, an address in a call; 0 if none. */
uint32_t build_choose(struct build *build, uint64_t address, struct build *caller_build,
		      uint64_t caller);

struct code_frame {
	const struct definition *definition;
	struct source_line at;
};

struct code_frames {
	VECTOR(struct code_frame) list;
};

/* Replaces `out` with the inlined functions, innermost first, and then, with no definition, their
 * host. */
void build_frames_at(struct build *build, struct code_address at, bool with_lines,
		     struct code_frames *out);

#endif
