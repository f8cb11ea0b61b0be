#include "convert/report/naming.h"

void name_profile(struct profile *profile, struct names *names)
{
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
