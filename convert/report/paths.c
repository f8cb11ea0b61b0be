#include "convert/report/paths.h"

#include "convert/report/match.h"
#include "libutil/radix_sort.h"
#include "libutil/text.h"

struct label_run {
	uint32_t first; /* Where it starts in `run_labels`; but a run of one is the label itself. */
	uint32_t count; /* 0 until it is made. */
};

struct placed_bucket {
	uint64_t under; /* The frame of its comm or mark. */
	uint32_t index;
};

/* Each function's label is made once, and so is each location's run of labels. */
struct namer {
	struct paths *paths;
	const struct stack_tree *locations;
	struct names *names;
	uint32_t *named;	  /* What each frame of the profile became, when it was last met. */
	uint32_t first_named;	  /* An earlier frame may be under another comm or mark. */
	VECTOR(uint32_t) unnamed; /* Frames of the profile, from a leaf outward. */
	struct table labels;	  /* An index plus one, by function and whether it is inlined. */
	struct label_run *runs;
	VECTOR(uint32_t) run_labels;
	const struct context *last_context;
	uint32_t last_comm;
};

void paths_init(struct paths *paths, enum path_style style, bool with_inlined)
{
	*paths = (struct paths){ .style = style, .with_inlined = with_inlined };
	table_init(&paths->labels, sizeof(struct label));
	table_init(&paths->weights, sizeof(struct path_weight));
	stack_tree_init(&paths->tree);
}

void paths_deinit(struct paths *paths)
{
	for (uint32_t i = 0; i < paths->labels.count; i++)
		free(((struct label *)table_value(&paths->labels, i))->text);
	table_deinit(&paths->labels);
	table_deinit(&paths->weights);
	stack_tree_deinit(&paths->tree);
}

static uint32_t intern_label(struct paths *paths, const char *name, enum label_kind kind,
			     const char *nameless_in)
{
	CLEANUP(freep) char *text = text_printable(name);
	if (paths->style == PATHS_FOLDED) {
		kind = LABEL_PLAIN;
		for (char *separator = text; (separator = strchr(separator, ';'));)
			*separator = ':';
	}
	const uint64_t salt = nameless_in ? key_text(nameless_in, kind).low : kind;
	const uint32_t index = table_intern(&paths->labels, key_text(text, salt));
	struct label *label = table_value(&paths->labels, index);
	if (!label->text) {
		*label = (struct label){ .length = strlen(text),
					 .kind = kind,
					 .nameless_in = nameless_in };
		label->text = TAKE(text);
	}
	return index;
}

static void add_function(struct namer *namer, uint32_t location, uint32_t id, bool is_inlined)
{
	const enum path_style style = namer->paths->style;
	if (style == PATHS_GRAPH && !is_inlined)
		id = names_shown_function(namer->names, location, id);
	is_inlined &= style != PATHS_DIFF;
	uint32_t *label = table_ensure(&namer->labels, key_pair(id, is_inlined));
	if (!*label) {
		const struct function *function = names_function(namer->names, id);
		enum label_kind kind = is_inlined ? LABEL_INLINED : LABEL_PLAIN;
		if (!is_inlined && binary_is_in_kernel(function->binary))
			kind = LABEL_KERNEL;
		if (function->binary->kind == BINARY_ANONYMOUS)
			kind = LABEL_JIT;
		const char *nameless_in = NULL;
		if (style == PATHS_GRAPH && !function->mangled && !function->is_unnamed &&
		    function->binary->kind == BINARY_FILE)
			nameless_in = basename(function->binary->name);
		CLEANUP(freep) char *stem =
			style == PATHS_DIFF ? function_stem(function->name) : NULL;
		*label = intern_label(namer->paths, stem ? stem : function->name, kind,
				      nameless_in) +
			 1;
	}
	VECTOR_PUSH(&namer->run_labels, *label - 1);
}

static struct label_run make_run(struct namer *namer, uint32_t location)
{
	const size_t first = namer->run_labels.count;
	if (namer->paths->with_inlined) {
		const struct frame_names frames = names_frames_of(namer->names, location);
		for (size_t i = frames.count; i--;)
			add_function(namer, location, frames.items[i].function,
				     i + 1 < frames.count);
	} else {
		add_function(namer, location, names_function_of(namer->names, location), false);
	}
	const uint32_t count = (uint32_t)(namer->run_labels.count - first);
	if (count == 1)
		return (struct label_run){ namer->run_labels.items[--namer->run_labels.count], 1 };
	return (struct label_run){ (uint32_t)first, count };
}

static uint32_t comm_label(struct namer *namer, const struct context *context)
{
	if (namer->last_context != context) {
		namer->last_context = context;
		namer->last_comm = intern_label(namer->paths, context->comm.text, LABEL_COMM, NULL);
	}
	return namer->last_comm;
}

static inline uint32_t add_location(struct namer *namer, uint32_t frame, uint32_t location)
{
	struct stack_tree *tree = &namer->paths->tree;
	struct label_run *run = &namer->runs[location];
	if (!run->count)
		*run = make_run(namer, location);
	if (run->count == 1)
		return stack_tree_child(tree, frame, run->first);
	for (uint32_t i = 0; i < run->count; i++)
		frame = stack_tree_child(tree, frame, namer->run_labels.items[run->first + i]);
	return frame;
}

/* Names only the callers that no earlier stack had. */
static uint32_t add_callers(struct namer *namer, uint32_t under, uint32_t callers)
{
	uint32_t frame = under;
	STACK_FOR_EACH (caller, namer->locations, callers) {
		if (namer->named[caller] >= namer->first_named) {
			frame = namer->named[caller];
			break;
		}
		VECTOR_PUSH(&namer->unnamed, caller);
	}
	while (namer->unnamed.count) {
		const uint32_t caller = namer->unnamed.items[--namer->unnamed.count];
		frame = add_location(namer, frame, stack_tree_value(namer->locations, caller));
		namer->named[caller] = frame;
	}
	return frame;
}

static uint32_t add_comm_and_mark(struct namer *namer, const struct bucket *bucket)
{
	struct paths *paths = namer->paths;
	const char *mark = stack_mark(bucket->stack.kind);
	uint32_t frame = STACK_ROOT;
	if (paths->style != PATHS_DIFF)
		frame = stack_tree_child(&paths->tree, frame, comm_label(namer, bucket->context));
	if (mark)
		frame = stack_tree_child(&paths->tree, frame,
					 intern_label(paths, mark, LABEL_MARK, NULL));
	return frame;
}

static uint32_t add_stack(struct namer *namer, uint32_t under, struct profile_stack stack)
{
	if (stack.kind == STACK_MISSED)
		return under;
	return add_location(namer, add_callers(namer, under, stack.callers), stack.leaf);
}

void paths_add(struct paths *paths, const struct profile *profile, struct names *names,
	       const struct event *event, bool is_base)
{
	struct namer namer = { .paths = paths, .locations = &profile->tree, .names = names };
	table_init(&namer.labels, sizeof(uint32_t));
	const struct event_table *events = &names->model->recording->events;
	namer.runs = must_calloc(names->model->locations.count, sizeof(*namer.runs));
	namer.named = must_calloc(profile->tree.frames.count, sizeof(*namer.named));
	VECTOR_RESERVE(&paths->tree.frames, profile->tree.frames.count);
	VECTOR(struct placed_bucket) buckets = { 0 };
	for (uint32_t i = 0; event && i < profile_bucket_count(profile); i++) {
		const struct bucket bucket = profile_bucket(profile, i);
		if (bucket.event == event->index ||
		    event_is_on_other_cores(event, events->list.items[bucket.event]))
			VECTOR_PUSH(&buckets, (struct placed_bucket){
						      add_comm_and_mark(&namer, &bucket), i });
	}
	radix_sort(buckets.items, buckets.count, sizeof(*buckets.items));
	VECTOR_FOR_EACH (placed, &buckets) {
		if (placed == buckets.items || placed->under != placed[-1].under)
			namer.first_named = (uint32_t)paths->tree.frames.count;
		const struct bucket bucket = profile_bucket(profile, placed->index);
		const uint32_t leaf = add_stack(&namer, (uint32_t)placed->under, bucket.stack);
		struct path_weight *self = table_ensure(&paths->weights, key_number(leaf));
		weight_add(is_base ? &self->base : &self->weight, bucket.weight);
	}
	VECTOR_FREE(&buckets);
	table_deinit(&namer.labels);
	free(namer.runs);
	free(namer.named);
	VECTOR_FREE(&namer.unnamed);
	VECTOR_FREE(&namer.run_labels);
}

void paths_invert(struct paths *paths)
{
	CLEANUP(stack_tree_deinit) struct stack_tree upright = paths->tree;
	CLEANUP(table_deinit) struct table weights = paths->weights;
	stack_tree_init(&paths->tree);
	table_init(&paths->weights, sizeof(struct path_weight));
	for (uint32_t i = 0; i < weights.count; i++) {
		uint32_t end = STACK_ROOT;
		STACK_FOR_EACH (frame, &upright, (uint32_t)table_key(&weights, i)->low)
			end = stack_tree_child(&paths->tree, end,
					       stack_tree_value(&upright, frame));
		*(struct path_weight *)table_ensure(&paths->weights, key_number(end)) =
			*(struct path_weight *)table_value(&weights, i);
	}
}
