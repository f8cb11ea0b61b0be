/*
 * focus: --focus and --ignore, which choose samples by the functions on their stacks.
 * Some names come only at the end of a recording, such as those of a JIT map written at exit. So
 * this is the sink of a first pass, and leaves a verdict on each sample for the filter of the
 * second.
 */
#ifndef CONVERT_PROFILE_FOCUS_H
#define CONVERT_PROFILE_FOCUS_H

#include "convert/model/names.h"
#include "convert/profile/filter.h"
#include "convert/profile/profile.h"

struct focus {
	struct sample_sink sink;
	struct profile *profile;
	struct table stacks;	  /* struct profile_stack */
	VECTOR(uint32_t) samples; /* The index of each one's stack. */
};

void focus_init(struct focus *focus, struct profile *profile);
void focus_deinit(struct focus *focus);

/* After the first pass, whose names these are. `filter` is that of the second. */
void focus_decide(const struct focus *focus, struct names *names, struct filter *filter);

/*
 * For a stream that cannot wait: the filter then asks about each sample as it comes, with the names
 * that are known by then. The profile must keep stacks.
 */
struct focus_judge;
NEVER_NULL struct focus_judge *focus_judge_create(struct filter *filter, struct profile *profile);
void focus_judge_destroy(struct focus_judge *judge); /* Accepts NULL. */

#endif
