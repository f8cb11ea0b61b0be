/*
 * jit_code: what a NOTE_JIT_CODE says of one piece of generated code, in any byte order.
 */
#ifndef LIBUTIL_BINARY_JIT_CODE_H
#define LIBUTIL_BINARY_JIT_CODE_H

#include "libutil/buffer.h"
#include "libutil/cursor.h"

struct jit_code {
	const char *name;
	struct span eh_frame; /* As if it lay at the first multiple of 8 behind the code. */
	struct span rows;
};

/* The code from `offset` up to the next row's is of this line. */
struct jit_row {
	uint64_t offset;
	uint32_t line;
	const char *file;
};

/* The result points into `bytes`. */
bool jit_code_parse(struct span bytes, struct jit_code *out);
/* `row` holds the one before it, and at first zeros. */
bool jit_code_next_row(struct cursor *rows, struct jit_row *row);

/* Rows follow the head. */
void jit_code_put_head(struct buffer *out, const char *name, struct span eh_frame);
void jit_code_put_row(struct buffer *out, const struct jit_row *row, const struct jit_row *before);

#endif
