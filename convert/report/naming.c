#include "convert/report/naming.h"

/* The samples of one function, at the first of its addresses. */
struct merger {
	struct profile *profile;
	struct names *names;
	struct function_extent extent;
	struct location first;
	struct weight weight;
};

static void add_bucket(void *profile, struct location location, struct weight weight)
{
	profile_queue_leaf(profile, PLAIN_KEY, location, weight);
}

/* Locations come in order of address, so those of one function follow each other. */
static void merge(void *context, struct location location, struct weight weight)
{
	struct merger *merger = context;
	const uint32_t last = merger->extent.function;
	names_move_extent(merger->names, &merger->extent, location);
	if (merger->first.binary && merger->extent.function == last) {
		weight_add(&merger->weight, weight);
		return;
	}
	if (merger->first.binary)
		add_bucket(merger->profile, merger->first, merger->weight);
	merger->first = location;
	merger->weight = weight;
}

static void make_buckets(struct profile *profile, struct names *names)
{
	struct merger merger = { .profile = profile, .names = names };
	if (profile->needs.inlined || profile->needs.lines)
		address_counts_drain(&profile->by_address, profile->model, add_bucket, profile);
	else
		address_counts_drain(&profile->by_address, profile->model, merge, &merger);
	if (merger.first.binary)
		add_bucket(profile, merger.first, merger.weight);
	profile_count_queued(profile);
}

void name_profile(struct profile *profile, struct names *names)
{
	make_buckets(profile, names);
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
