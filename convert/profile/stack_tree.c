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

uint32_t stack_tree_branch(struct stack_tree *tree, uint32_t parent, uint32_t value)
{
	uint32_t *known = table_ensure(&tree->branches, key_pair(parent, value));
	if (*known)
		return *known;
	/* Half of the ids are left for the frames that follow it in a row. */
	if (tree->frames.count >> (STACK_ID_BITS - 1))
		out_of_memory();
	*known = (uint32_t)tree->frames.count;
	VECTOR_PUSH(&tree->frames, (struct tree_frame){ parent, value });
	return *known;
}
