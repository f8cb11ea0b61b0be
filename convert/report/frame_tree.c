#include "convert/report/frame_tree.h"

/* A location's places, from its symbol to its innermost inlined call. */
struct place_run {
	uint32_t first;
	uint32_t count; /* 0 until it is made. */
};

/* What a frame of the profile became, when it was last met. */
struct added_frame {
	uint32_t under;
	uint32_t frame; /* STACK_ROOT if it was never met. */
};

void frame_tree_init(struct frame_tree *tree, const struct match *match, bool with_inlined)
{
	tree->match = match;
	tree->with_inlined = with_inlined;
	stack_tree_init(&tree->tree);
	table_init(&tree->places, sizeof(struct source_place));
	table_init(&tree->functions, sizeof(struct tree_function));
	table_init(&tree->files, sizeof(const char *));
}

void frame_tree_deinit(struct frame_tree *tree)
{
	for (uint32_t i = 0; i < tree->functions.count; i++)
		free(frame_tree_function(tree, i)->name);
	stack_tree_deinit(&tree->tree);
	table_deinit(&tree->places);
	table_deinit(&tree->functions);
	table_deinit(&tree->files);
}

char *tree_function_title(const struct tree_function *function)
{
	CLEANUP(freep) char *qualifier =
		function->definition ? definition_qualifier(function->definition) : NULL;
	return qualified_name(function->name, qualifier);
}

static uint32_t intern_place(struct frame_tree *tree, struct source_place place)
{
	const uint32_t index = table_intern(&tree->places, key_bytes(&place, sizeof(place), 0));
	*(struct source_place *)table_value(&tree->places, index) = place;
	return index;
}

/* It takes the function's name. */
static uint32_t intern_function(struct frame_tree *tree, struct key key,
				struct tree_function function)
{
	const uint32_t index = table_intern(&tree->functions, key);
	struct tree_function *kept = table_value(&tree->functions, index);
	if (kept->name)
		free(function.name);
	else
		*kept = function;
	return index;
}

uint32_t frame_tree_label(struct frame_tree *tree, const char *name, enum label_kind kind)
{
	const uint32_t function =
		intern_function(tree, key_text(name, kind),
				(struct tree_function){ .name = must_strdup(name), .kind = kind });
	return intern_place(tree, (struct source_place){ function, function, 0, TABLE_NONE, 0 });
}

static uint32_t intern_file(struct frame_tree *tree, const char *path)
{
	if (!path)
		return TABLE_NONE;
	const uint32_t index = table_intern(&tree->files, key_text(path, 0));
	*(const char **)table_value(&tree->files, index) = path;
	return index;
}

static enum label_kind kind_of(const struct binary *binary)
{
	return binary_is_in_kernel(binary) ? LABEL_KERNEL :
	       binary->kind == BINARY_ANONYMOUS || binary->kind == BINARY_INTERPRETED ? LABEL_JIT :
											LABEL_PLAIN;
}

static uint32_t add_function(struct frame_adder *adder, uint32_t id)
{
	uint32_t *known = table_ensure(&adder->functions, key_number(id));
	if (*known)
		return *known - 1;
	const struct function *function = names_function(adder->names, id);
	const struct match *match = adder->tree->match;
	struct tree_function shown = { .binary = function->binary,
				       .kind = kind_of(function->binary) };
	if (match) {
		id = match_function(match, adder->side, id);
		const struct matched_function *matched = table_value(&match->functions, id);
		shown.name = qualified_name(matched->name, matched->qualifier);
	} else {
		shown.name = must_strdup(function->name);
		shown.definition = function->definition;
	}
	*known = intern_function(adder->tree, key_number(id), shown) + 1;
	return *known - 1;
}

static struct place_run make_run(struct frame_adder *adder, uint32_t location)
{
	struct names *names = adder->names;
	const uint32_t all = (uint32_t)names_frames_of(names, location).count;
	const struct place_run run = { (uint32_t)adder->places.count,
				       adder->tree->with_inlined ? all : 1 };
	uint32_t symbol = 0;
	for (uint32_t depth = 0; depth < run.count; depth++) {
		const struct frame_name frame =
			names_frames_of(names, location).items[all - 1 - depth];
		/* A rebuild moves code, so a diff cannot call functions after their addresses. */
		const uint32_t function = add_function(
			adder, adder->tree->match ?
				       frame.function :
				       names_shown_function(names, location, frame.function));
		symbol = depth ? symbol : function;
		const struct source_place place = { function, symbol, depth,
						    intern_file(adder->tree, frame.file),
						    frame.file ? frame.line : 0 };
		VECTOR_PUSH(&adder->places, intern_place(adder->tree, place));
	}
	return run;
}

static uint32_t add_location(struct frame_adder *adder, uint32_t frame, uint32_t location)
{
	struct place_run *run = &adder->runs[location];
	if (!run->count)
		*run = make_run(adder, location);
	for (uint32_t i = 0; i < run->count; i++)
		frame = stack_tree_child(&adder->tree->tree, frame,
					 adder->places.items[run->first + i]);
	return frame;
}

static uint32_t add_callers(struct frame_adder *adder, uint32_t under, uint32_t callers)
{
	const struct stack_tree *locations = &adder->profile->tree;
	uint32_t frame = under;
	STACK_FOR_EACH (caller, locations, callers) {
		if (adder->frames[caller].frame && adder->frames[caller].under == under) {
			frame = adder->frames[caller].frame;
			break;
		}
		VECTOR_PUSH(&adder->pending, caller);
	}
	while (adder->pending.count) {
		const uint32_t caller = adder->pending.items[--adder->pending.count];
		frame = add_location(adder, frame, stack_tree_value(locations, caller));
		adder->frames[caller] = (struct added_frame){ under, frame };
	}
	return frame;
}

uint32_t frame_adder_add(struct frame_adder *adder, uint32_t under, struct profile_stack stack)
{
	const char *mark = stack_mark(stack.kind);
	if (mark)
		under = stack_tree_child(&adder->tree->tree, under,
					 frame_tree_label(adder->tree, mark, LABEL_MARK));
	if (stack.kind == STACK_MISSED)
		return under;
	return add_location(adder, add_callers(adder, under, stack.callers), stack.leaf);
}

void frame_adder_init(struct frame_adder *adder, struct frame_tree *tree,
		      const struct counted *input, enum side side)
{
	*adder = (struct frame_adder){
		.tree = tree,
		.profile = input->profile,
		.names = input->names,
		.side = side,
		.runs = must_calloc(input->names->model->locations.count, sizeof(*adder->runs)),
		.frames = must_calloc(input->profile->tree.frames.count, sizeof(*adder->frames)),
	};
	table_init(&adder->functions, sizeof(uint32_t));
}

void frame_adder_deinit(struct frame_adder *adder)
{
	table_deinit(&adder->functions);
	free(adder->runs);
	free(adder->frames);
	VECTOR_FREE(&adder->places);
	VECTOR_FREE(&adder->pending);
}
