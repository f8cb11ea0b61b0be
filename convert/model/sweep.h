/*
 * sweep: lets go of what a long recording no longer needs, between two of its intervals.
 */
#ifndef CONVERT_MODEL_SWEEP_H
#define CONVERT_MODEL_SWEEP_H

#include "convert/model/names.h"
#include "convert/model/resolved.h"

/* Stacks that are still needed: those of waits that go on. */
struct kept_stacks {
	VECTOR(struct stack *) list;
};

/*
 * Drops all locations but those of `kept`, which get new ids; and the mappings, binaries, builds
 * and generated code that only ended processes had. `names` is started afresh, and nothing else
 * may hold a location, a definition, or a binary or its index. `now` is on the records' clock.
 */
void model_sweep(struct model *model, struct names *names, const struct kept_stacks *kept,
		 uint64_t now);

#endif
