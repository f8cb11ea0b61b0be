#include "convert/output/html/page_stacks.h"

/* What ends in one of `leaves`. */
struct leaf_weight {
	double share;
	uint64_t samples;
};

struct builder {
	struct page_stacks *stacks;
	struct stack_tree *tree;
	struct leaf_weight *weights;
	double *shares; /* By frame, with all that it calls. */
};

static void weigh(struct leaf_weight *leaf, struct weight weight, struct weight whole)
{
	leaf->share += weight_share(weight, whole) / 100;
	leaf->samples += weight.samples;
}

static struct weight *weights_by_event(const struct report *report)
{
	struct weight *weights =
		must_calloc(report->profile->model->recording->events.list.count, sizeof(*weights));
	VECTOR_FOR_EACH (item, &report->events)
		weights[item->event->index] = item->all.weight;
	return weights;
}

/* A diff has no frames for processes, as a program may have been renamed. */
static uint32_t process_frame(struct frame_tree *names, const char *comm)
{
	if (names->match)
		return STACK_ROOT;
	return stack_tree_child(&names->tree, STACK_ROOT,
				frame_tree_label(names, comm, LABEL_COMM));
}

static void add_timeline(struct builder *builder, const struct counted *input,
			 const struct timeline *timeline)
{
	struct page_stacks *stacks = builder->stacks;
	CLEANUP(frame_adder_deinit) struct frame_adder adder;
	frame_adder_init(&adder, &stacks->names, input, SIDE_NOW);
	CLEANUP(freep) struct weight *wholes = weights_by_event(input->report);
	for (uint32_t i = 0; i < timeline->series.count; i++)
		VECTOR_PUSH(&stacks->leaves, STACK_ROOT);
	VECTOR_FOR_EACH (entry, &timeline->entries) {
		const struct timeline_series *series = timeline_series(timeline, entry->series);
		uint32_t *leaf = &stacks->leaves.items[entry->series];
		if (!*leaf)
			*leaf = frame_adder_add(
				&adder,
				process_frame(&stacks->names,
					      timeline_process_comm(timeline, series->process)),
				series->stack);
		weigh(&builder->weights[entry->series],
		      (struct weight){ entry->samples, entry->period }, wholes[series->event]);
	}
}

static void add_base(struct builder *builder, const struct counted *base)
{
	struct page_stacks *stacks = builder->stacks;
	CLEANUP(frame_adder_deinit) struct frame_adder adder;
	frame_adder_init(&adder, &stacks->names, base, SIDE_BASE);
	CLEANUP(freep) struct weight *wholes = weights_by_event(base->report);
	for (uint32_t i = 0; i < profile_bucket_count(base->profile); i++) {
		const struct bucket bucket = profile_bucket(base->profile, i);
		weigh(&builder->weights[stacks->leaves.count], bucket.weight, wholes[bucket.event]);
		VECTOR_PUSH(&stacks->leaves, frame_adder_add(&adder, STACK_ROOT, bucket.stack));
	}
}

static void sum_shares(struct builder *builder)
{
	const struct stack_tree *tree = builder->tree;
	free(builder->shares);
	builder->shares = must_calloc(tree->frames.count, sizeof(double));
	for (size_t i = 0; i < builder->stacks->leaves.count; i++)
		builder->shares[builder->stacks->leaves.items[i]] += builder->weights[i].share;
	for (uint32_t frame = (uint32_t)tree->frames.count - 1; frame > STACK_ROOT; frame--)
		builder->shares[stack_tree_parent(tree, frame)] += builder->shares[frame];
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(*(const double *)right, *(const double *)left);
}

/* At most `count` frames have a larger share than this. */
static double share_at_rank(const struct builder *builder, size_t count)
{
	const size_t all = builder->tree->frames.count;
	CLEANUP(freep) double *sorted = must_calloc(all, sizeof(*sorted));
	memcpy(sorted, builder->shares, all * sizeof(*sorted));
	sort_items(sorted, all, sizeof(*sorted), largest_first);
	return sorted[count];
}

/* Keeps the heaviest frames, and of each stack the code that ran, so that self weights hold. */
static void shorten_rare_stacks(struct builder *builder, size_t kept_count)
{
	struct page_stacks *stacks = builder->stacks;
	const struct stack_tree *old = builder->tree;
	const double bar = share_at_rank(builder, kept_count);
	const uint32_t mark = frame_tree_label(&stacks->names, LEFT_OUT_NAME, LABEL_MARK);
	struct stack_tree tree;
	stack_tree_init(&tree);
	/* By frame, where it is in the new tree, or where its nearest kept caller is. */
	CLEANUP(freep) uint32_t *moved = must_calloc(old->frames.count, sizeof(*moved));
	for (uint32_t frame = STACK_ROOT + 1; frame < old->frames.count; frame++) {
		moved[frame] = moved[stack_tree_parent(old, frame)];
		if (builder->shares[frame] > bar)
			moved[frame] =
				stack_tree_child(&tree, moved[frame], stack_tree_value(old, frame));
	}
	VECTOR(uint32_t) run = {
		0
	}; /* From the leaf out to the function that it is inlined into. */
	for (size_t i = 0; i < stacks->leaves.count; i++) {
		uint32_t frame = stacks->leaves.items[i];
		for (bool is_inlined = true; frame && builder->shares[frame] <= bar && is_inlined;
		     frame = stack_tree_parent(old, frame)) {
			VECTOR_PUSH(&run, stack_tree_value(old, frame));
			is_inlined = frame_tree_place(&stacks->names, stack_tree_value(old, frame))
					     ->inline_depth;
		}
		uint32_t leaf = moved[frame];
		if (frame && builder->shares[frame] <= bar) {
			leaf = stack_tree_child(&tree, leaf, mark);
			stacks->shortened += builder->weights[i].samples;
		}
		while (run.count)
			leaf = stack_tree_child(&tree, leaf, run.items[--run.count]);
		stacks->leaves.items[i] = leaf;
	}
	VECTOR_FREE(&run);
	stack_tree_deinit(builder->tree);
	*builder->tree = tree;
}

/* Parents come first in a stack tree, so each frame can be given room for all that it calls. */
static void lay_out(struct builder *builder)
{
	struct page_stacks *stacks = builder->stacks;
	const struct stack_tree *tree = builder->tree;
	const uint32_t count = (uint32_t)tree->frames.count;
	CLEANUP(freep) uint32_t *below = must_calloc(count, sizeof(*below));
	CLEANUP(freep) uint32_t *position = must_calloc(count, sizeof(*position));
	CLEANUP(freep) uint32_t *placed = must_calloc(count, sizeof(*placed));
	CLEANUP(freep) uint32_t *original = must_calloc(count, sizeof(*original));
	for (uint32_t frame = count - 1; frame > STACK_ROOT; frame--)
		below[stack_tree_parent(tree, frame)] += below[frame] + 1;
	for (uint32_t frame = 0; frame < count; frame++)
		VECTOR_PUSH(&stacks->frames, (struct page_frame){ 0 });
	for (uint32_t frame = STACK_ROOT + 1; frame < count; frame++) {
		const uint32_t parent = stack_tree_parent(tree, frame);
		position[frame] = position[parent] + 1 + placed[parent];
		placed[parent] += below[frame] + 1;
		original[position[frame]] = frame;
		stacks->frames.items[position[frame]] =
			(struct page_frame){ stack_tree_value(tree, frame),
					     stacks->frames.items[position[parent]].depth + 1 };
	}
	VECTOR_FOR_EACH (leaf, &stacks->leaves)
		*leaf = position[*leaf];

	/* A recursive call counts once: a place is passed over below where it was last counted. */
	const uint32_t place_count = stacks->names.places.count;
	CLEANUP(freep) uint32_t *counted_to = must_calloc(place_count, sizeof(*counted_to));
	stacks->heat = must_calloc(place_count, sizeof(*stacks->heat));
	for (uint32_t at = 1; at < count; at++) {
		const uint32_t place = stacks->frames.items[at].place;
		if (at > counted_to[place]) {
			stacks->heat[place] += builder->shares[original[at]];
			counted_to[place] = at + below[original[at]];
		}
	}
}

void page_stacks_init(struct page_stacks *stacks, const struct results *results,
		      const struct timeline *timeline, size_t frame_limit)
{
	*stacks = (struct page_stacks){ 0 };
	frame_tree_init(&stacks->names, results->diff ? &results->diff->match : NULL,
			!results->options.no_inline);
	const size_t base_count = results->diff ? profile_bucket_count(results->base.profile) : 0;
	struct builder builder = {
		.stacks = stacks,
		.tree = &stacks->names.tree,
		.weights =
			must_calloc(timeline->series.count + base_count, sizeof(*builder.weights)),
	};
	add_timeline(&builder, &results->now, timeline);
	stacks->own_place_count = stacks->names.places.count;
	if (results->diff)
		add_base(&builder, &results->base);
	sum_shares(&builder);
	if (builder.tree->frames.count > frame_limit) {
		/* The leaves that stay need room too. */
		shorten_rare_stacks(&builder, frame_limit / 4);
		sum_shares(&builder);
	}
	lay_out(&builder);
	free(builder.weights);
	free(builder.shares);
}

void page_stacks_deinit(struct page_stacks *stacks)
{
	frame_tree_deinit(&stacks->names);
	VECTOR_FREE(&stacks->frames);
	VECTOR_FREE(&stacks->leaves);
	free(stacks->heat);
}
