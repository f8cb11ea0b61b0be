#include "convert/profile/stack_tree.h"

void stack_tree_init(struct stack_tree *tree)
{
	*tree = (struct stack_tree){ 0 };
	table_init(&tree->branches, sizeof(uint32_t));
	VECTOR_PUSH(&tree->frames, (struct tree_frame){ 0 });
}

void stack_tree_deinit(struct stack_tree *tree)
{
	VECTOR_FREE(&tree->frames);
	table_deinit(&tree->branches);
}

uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, uint32_t value)
{
	const uint32_t next = parent + 1, fresh = (uint32_t)tree->frames.count;
	if (next < fresh) {
		if (stack_tree_parent(tree, next) == parent &&
		    stack_tree_value(tree, next) == value)
			return next;
		uint32_t *known = table_ensure(&tree->branches, key_pair(parent, value));
		if (*known)
			return *known;
		*known = fresh;
	}
	if (fresh == UINT32_MAX)
		out_of_memory();
	VECTOR_PUSH(&tree->frames, (struct tree_frame){ parent, value });
	return fresh;
}
