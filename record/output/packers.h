/*
 * packers: on a large machine, threads that take the stack copies out of the rings, which is most
 * of the work of draining them. The sampling thread lends them samples in place, a block's worth at
 * a time, and gets the blocks back in order. Only that thread calls these functions.
 */
#ifndef RECORD_OUTPUT_PACKERS_H
#define RECORD_OUTPUT_PACKERS_H

#include "record/output/round_builder.h"

struct lent_sample {
	struct span record;
	struct stack_copy copy;
	bool is_counted; /* In the recording's samples, as the stack of a wait is not. */
};

struct packers;

/* NULL if one thread is enough for so many CPUs. The threads start with the first full block. */
struct packers *packers_create(struct round_builder *rounds, size_t cpu_count);
/* Accepts NULL. Nothing may still be lent. */
void packers_destroy(struct packers *packers);

/* Its bytes must stay as they are until packers_settle(). */
void packers_lend(struct packers *packers, const struct lent_sample *sample);
/* Puts all that was lent into rounds. Until then, no round may promise that it is there. */
void packers_settle(struct packers *packers);

#endif
