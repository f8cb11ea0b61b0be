/*
 * evaluator: tells which places in an interpreter's binary are its bytecode evaluator.
 */
#ifndef CONVERT_PYTHON_EVALUATOR_H
#define CONVERT_PYTHON_EVALUATOR_H

#include "convert/model/model.h"

enum code_role {
	ROLE_OTHER = 1,
	ROLE_EVALUATOR,
	ROLE_UNNAMED, /* It may be either. */
};

/* `entry` is the evaluator's first byte, in the same binary. */
enum code_role evaluator_role(struct model *model, struct location location, uint64_t entry);

#endif
