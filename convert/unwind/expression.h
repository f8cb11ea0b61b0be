/*
 * expression: evaluates the DWARF expressions that unwind information uses, in bounded time.
 */
#ifndef CONVERT_UNWIND_EXPRESSION_H
#define CONVERT_UNWIND_EXPRESSION_H

#include <elfutils/libdw.h>

#include "convert/unwind/frame_state.h"

struct expression_result {
	uint64_t value;
	bool is_address; /* The register's value lies there. */
};

enum truncation expression_evaluate(const struct frame_state *state, uint64_t cfa,
				    const Dwarf_Op *ops, size_t count,
				    struct expression_result *out);

#endif
