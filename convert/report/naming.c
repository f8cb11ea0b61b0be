#include "convert/report/naming.h"

#define LOOK_AHEAD 16

/* The plain buckets are in order of address, so those of one function follow each other. */
static void merge_by_function(struct profile *profile, struct names *names)
{
	uint32_t *locations = profile->plain_buckets.items;
	struct weight *weights = profile->plain.items;
	const size_t count = profile->plain_buckets.count;
	size_t kept = 0;
	uint32_t last = 0;
	for (size_t i = 0; i < count; i++) {
		const uint32_t later = locations[MIN(i + LOOK_AHEAD, count - 1)], at = locations[i];
		__builtin_prefetch(&weights[later]);
		__builtin_prefetch(table_key(&profile->model->locations, later));
		const uint32_t function = names_shown_function_at(names, at);
		if (kept && function == last) {
			weight_add(&weights[locations[kept - 1]], weights[at]);
			weights[at] = (struct weight){ 0 };
		} else {
			locations[kept++] = at;
		}
		last = function;
	}
	profile->plain_buckets.count = kept;
}

void name_profile(struct profile *profile, struct names *names)
{
	if (profile->needs.addresses && !profile->needs.inlined && !profile->needs.lines)
		merge_by_function(profile, names);
	struct stack_tree *tree = &profile->tree;
	for (uint32_t id = STACK_ROOT + 1; id < tree->frames.count; id++) {
		struct tree_frame *frame = &tree->frames.items[id];
		if (frame->parent != STACK_ROOT)
			frame->value = names_choose(names, frame->value,
						    stack_tree_value(tree, frame->parent));
		if (profile->needs.inlined)
			names_frames_of(names, frame->value);
	}
	for (uint32_t i = 0; profile->needs.inlined && i < profile_bucket_count(profile); i++) {
		const struct profile_stack stack = profile_bucket(profile, i).stack;
		if (stack.kind == STACK_LEAF_ONLY)
			names_frames_of(names, stack.leaf);
	}
}
