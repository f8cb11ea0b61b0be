/* A treap with counted nodes: a shared node is copied before it is changed. */
#include "libutil/range_map.h"

#include "libutil/table.h"

struct range_node {
	struct range range;
	struct range_node *left;
	struct range_node *right;
	uint32_t references;
	uint32_t priority;
};

static struct range_node *node_create(struct range range)
{
	if (range.start >= range.end)
		return NULL;
	struct range_node *node = must_calloc(1, sizeof(*node));
	node->range = range;
	node->references = 1;
	node->priority = key_hash(key_number(range.start), hash_seed());
	return node;
}

static struct range_node *node_share(struct range_node *node)
{
	if (node)
		node->references++;
	return node;
}

static void node_release(struct range_node *node)
{
	if (!node || --node->references)
		return;
	node_release(node->left);
	node_release(node->right);
	free(node);
}

/* Trades a reference for a node that no other map sees. */
static struct range_node *node_unshare(struct range_node *node)
{
	if (node->references == 1)
		return node;
	struct range_node *copy = must_calloc(1, sizeof(*copy));
	*copy = *node;
	copy->references = 1;
	node_share(copy->left);
	node_share(copy->right);
	node->references--;
	return copy;
}

/* Parts a tree into the ranges that start below `address` and the rest. */
static void split(struct range_node *node, uint64_t address, struct range_node **below,
		  struct range_node **rest)
{
	while (node) {
		node = node_unshare(node);
		if (node->range.start < address) {
			*below = node;
			below = &node->right;
			node = node->right;
		} else {
			*rest = node;
			rest = &node->left;
			node = node->left;
		}
	}
	*below = NULL;
	*rest = NULL;
}

static struct range_node *join(struct range_node *low, struct range_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (low->priority > high->priority) {
		low = node_unshare(low);
		low->right = join(low->right, high);
		return low;
	}
	high = node_unshare(high);
	high->left = join(low, high->left);
	return high;
}

void range_map_clear(struct range_map *map)
{
	node_release(map->root);
	*map = (struct range_map){ 0 };
}

void range_map_copy(struct range_map *map, const struct range_map *from)
{
	struct range_node *root = node_share(from->root);
	range_map_clear(map);
	map->root = root;
}

void range_map_insert(struct range_map *map, struct range range)
{
	if (range.start >= range.end)
		return;
	const struct range *found = range_map_find(map, range.start);
	struct range head = found ? *found : range;
	found = range_map_find(map, range.end - 1);
	struct range tail = found ? *found : range;
	head.end = range.start;
	tail.start = range.end;

	struct range_node *below, *covered, *above;
	split(map->root, head.start, &below, &above);
	split(above, range.end, &covered, &above);
	node_release(covered);
	below = join(join(below, node_create(head)), node_create(range));
	map->root = join(below, join(node_create(tail), above));
	map->recent = NULL;
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
	const struct range *best = NULL;
	for (const struct range_node *node = map->root; node;) {
		if (address >= node->range.end) {
			node = node->right;
			continue;
		}
		best = &node->range;
		if (address >= best->start)
			break;
		node = node->left;
	}
	return best;
}
