/*
 * stack_tree: stacks that share their callers. A frame has an id, a value and a parent, and a stack
 * is the id of its leaf. The values are locations in a profile, and labels in paths.
 * Ids count up from STACK_ROOT, and a frame's is larger than its parent's: one pass up the ids
 * carries a fact from callers to callees, and one pass down sums callees into callers.
 */
#ifndef CONVERT_PROFILE_STACK_TREE_H
#define CONVERT_PROFILE_STACK_TREE_H

#include "libutil/table.h"

/* Ids leave their top bits to whoever stores them. */
#define STACK_ID_BITS 30

/* The empty stack: the parent of each outermost frame. It has no value. */
#define STACK_ROOT 0

struct tree_frame {
	uint32_t parent;
	uint32_t value;
};

struct stack_tree {
	VECTOR(struct tree_frame) frames;
	/* Ids by parent and value; but a frame that directly follows its parent needs no entry. */
	struct table branches;
};

void stack_tree_init(struct stack_tree *tree);
void stack_tree_deinit(struct stack_tree *tree);

static inline uint32_t stack_tree_parent(const struct stack_tree *tree, uint32_t frame)
{
	return tree->frames.items[frame].parent;
}

static inline uint32_t stack_tree_value(const struct stack_tree *tree, uint32_t frame)
{
	return tree->frames.items[frame].value;
}

/* The frames that do not directly follow their parent. */
static inline uint32_t stack_tree_branch_count(const struct stack_tree *tree)
{
	return tree->branches.count;
}

static inline uint32_t stack_tree_branch_at(const struct stack_tree *tree, uint32_t index)
{
	return *(const uint32_t *)table_value(&tree->branches, index);
}

/* The part of stack_tree_child() that needs the table. */
uint32_t stack_tree_branch(struct stack_tree *tree, uint32_t parent, uint32_t value);

/* The frame with this parent and value; it is added if need be. */
static inline uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, uint32_t value)
{
	const uint32_t next = parent + 1;
	if (next == tree->frames.count)
		VECTOR_PUSH(&tree->frames, (struct tree_frame){ parent, value });
	else if (stack_tree_parent(tree, next) != parent || stack_tree_value(tree, next) != value)
		return stack_tree_branch(tree, parent, value);
	return next;
}

/* Walks from a leaf to its outermost caller. */
#define STACK_FOR_EACH(frame, tree, leaf)                    \
	for (uint32_t frame = (leaf); (frame) != STACK_ROOT; \
	     (frame) = stack_tree_parent(tree, frame))

#endif
