/*
 * jit_details: the source lines and the unwind information of one piece of generated code.
 * Offsets count from its first byte.
 */
#ifndef CONVERT_MODEL_JIT_DETAILS_H
#define CONVERT_MODEL_JIT_DETAILS_H

#include "libutil/binary/jit_code.h"

struct build;
struct jit_details;

/* NULL if `code` has neither. */
struct jit_details *jit_details_create(const struct jit_code *code, uint64_t size,
				       uint16_t machine);
/* These accept NULL. */
void jit_details_destroy(struct jit_details *details);
/* Its file is NULL if the offset has no line, and else lasts as long as `details`. */
struct jit_row jit_details_line(const struct jit_details *details, uint64_t offset);
/* A build that holds just the unwind information, with the code at address 0; or NULL. */
struct build *jit_details_build(struct jit_details *details);

#endif
