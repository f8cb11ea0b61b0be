/* Goes through paths in the order of their text. */
#include "convert/report/paths.h"

#define HAS_WEIGHT (UINT32_C(1) << STACK_ID_BITS)

struct placed_frame {
	uint32_t frame;
	uint32_t depth;
};

/* Most frames have one callee, which is the next frame; only the tree's branches need lists. */
struct visit {
	const struct paths *paths;
	uint32_t *first_branch; /* By frame: an index plus one, or 0; and HAS_WEIGHT. */
	uint32_t *next_branch;	/* By index, the same. */
	VECTOR(struct placed_frame) pending; /* The next one is the last. */
};

static const struct label *label_of(const struct paths *paths, uint32_t frame)
{
	return table_value(&paths->labels, stack_tree_value(&paths->tree, frame));
}

static int last_text_first(const void *left, const void *right, void *paths)
{
	const struct placed_frame *a = left, *b = right;
	const struct label *x = label_of(paths, b->frame), *y = label_of(paths, a->frame);
	const int order = strcmp(x->text, y->text);
	if (order || x->kind != y->kind)
		return order ? order : COMPARE(x->kind, y->kind);
	return compare_text(x->nameless_in, y->nameless_in);
}

static void link_branches(struct visit *visit)
{
	const struct paths *paths = visit->paths;
	const struct stack_tree *tree = &paths->tree;
	visit->first_branch = must_calloc(tree->frames.count, sizeof(uint32_t));
	visit->next_branch = must_calloc(stack_tree_branch_count(tree), sizeof(uint32_t));
	for (uint32_t i = 0; i < stack_tree_branch_count(tree); i++) {
		uint32_t *first = &visit->first_branch[stack_tree_parent(
			tree, stack_tree_branch_at(tree, i))];
		visit->next_branch[i] = *first;
		*first = i + 1;
	}
	for (uint32_t i = 0; i < paths->weights.count; i++)
		visit->first_branch[table_key(&paths->weights, i)->low] |= HAS_WEIGHT;
}

static inline void push_callees(struct visit *visit, uint32_t frame, uint32_t depth)
{
	const struct stack_tree *tree = &visit->paths->tree;
	const size_t first = visit->pending.count;
	if (frame + 1 < tree->frames.count && stack_tree_parent(tree, frame + 1) == frame)
		VECTOR_PUSH(&visit->pending, (struct placed_frame){ frame + 1, depth });
	for (uint32_t link = visit->first_branch[frame] & ~HAS_WEIGHT; link;
	     link = visit->next_branch[link - 1])
		VECTOR_PUSH(&visit->pending,
			    (struct placed_frame){ stack_tree_branch_at(tree, link - 1), depth });
	if (visit->pending.count > first + 1)
		qsort_r(visit->pending.items + first, visit->pending.count - first,
			sizeof(*visit->pending.items), last_text_first, (void *)visit->paths);
}

void paths_visit(const struct paths *paths, paths_visitor *enter, void *context)
{
	struct visit visit = { .paths = paths };
	link_branches(&visit);
	push_callees(&visit, STACK_ROOT, 0);
	while (visit.pending.count) {
		const struct placed_frame at = visit.pending.items[--visit.pending.count];
		const bool has_weight = visit.first_branch[at.frame] & HAS_WEIGHT;
		enter(context, at.depth, label_of(paths, at.frame),
		      has_weight ? table_find(&paths->weights, key_number(at.frame)) : NULL);
		push_callees(&visit, at.frame, at.depth + 1);
	}
	free(visit.first_branch);
	free(visit.next_branch);
	VECTOR_FREE(&visit.pending);
}
