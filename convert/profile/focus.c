#include "convert/profile/focus.h"

enum { IS_KNOWN = 1, HAS_FOCUS = 2, HAS_IGNORED = 4 };

struct matcher {
	struct names *names;
	struct filter *filter;
	struct table by_function; /* What each has, as do these. */
	VECTOR(uint8_t) by_location;
};

static void take_sample(struct sample_sink *sink, const struct resolved *sample)
{
	struct focus *focus = CONTAINER_OF(sink, struct focus, sink);
	const struct profile_stack stack = profile_stack_of(focus->profile, sample);
	const uint32_t index = table_intern(
		&focus->stacks, key_pair((uint64_t)stack.kind << 32 | stack.leaf, stack.callers));
	*(struct profile_stack *)table_value(&focus->stacks, index) = stack;
	VECTOR_PUSH(&focus->samples, index);
}

void focus_init(struct focus *focus, struct profile *profile)
{
	*focus = (struct focus){ .sink = { .sample = take_sample }, .profile = profile };
	table_init(&focus->stacks, sizeof(struct profile_stack));
}

void focus_deinit(struct focus *focus)
{
	table_deinit(&focus->stacks);
	VECTOR_FREE(&focus->samples);
}

static uint8_t match_name(struct filter *filter, const char *name)
{
	uint8_t found = IS_KNOWN;
	for (size_t i = 0; i < filter->options->patterns.count; i++) {
		const struct pattern *pattern = &filter->options->patterns.items[i];
		/* A pasted name matches, though the + of gzip+0x4a30 means more in a pattern. */
		if (strcmp(name, pattern->text) != 0 &&
		    regexec(pattern->regex, name, 0, NULL, 0) != 0)
			continue;
		filter->met.patterns[i] = true;
		found |= pattern->ignores ? HAS_IGNORED : HAS_FOCUS;
	}
	return found;
}

static uint8_t match_function(struct matcher *matcher, uint32_t location, uint32_t function)
{
	function = names_shown_function(matcher->names, location, function);
	uint8_t *found = table_ensure(&matcher->by_function, key_number(function));
	if (*found)
		return *found;
	const struct function *named = names_function(matcher->names, function);
	CLEANUP(freep) char *qualifier = definition_qualifier(named->definition);
	CLEANUP(freep) char *title = qualified_name(named->name, qualifier);
	*found = match_name(matcher->filter, named->name) |
		 (qualifier ? match_name(matcher->filter, title) : 0);
	return *found;
}

static uint8_t match_location(struct matcher *matcher, uint32_t location)
{
	while (matcher->by_location.count <= location)
		VECTOR_PUSH(&matcher->by_location, 0);
	uint8_t *found = &matcher->by_location.items[location];
	if (*found)
		return *found;
	if (matcher->filter->options->no_inline)
		return *found = match_function(matcher, location,
					       names_function_of(matcher->names, location));
	const struct frame_names frames = names_frames_of(matcher->names, location);
	for (size_t i = 0; i < frames.count; i++)
		*found |= match_function(matcher, location, frames.items[i].function);
	return *found;
}

static uint8_t match_stack(struct matcher *matcher, const struct profile *profile,
			   struct profile_stack stack)
{
	uint8_t found =
		stack_mark(stack.kind) ? match_name(matcher->filter, stack_mark(stack.kind)) : 0;
	for (bool more = stack.kind != STACK_MISSED; more; more = profile_step_out(profile, &stack))
		found |= match_location(
			matcher,
			stack.callers == STACK_ROOT ?
				stack.leaf :
				names_choose(matcher->names, stack.leaf,
					     stack_tree_value(&profile->tree, stack.callers)));
	return found;
}

static bool stack_passes(struct matcher *matcher, const struct profile *profile,
			 struct profile_stack stack)
{
	uint8_t needed = 0;
	VECTOR_FOR_EACH (pattern, &matcher->filter->options->patterns)
		needed |= pattern->ignores ? 0 : HAS_FOCUS;
	return (match_stack(matcher, profile, stack) & (HAS_IGNORED | needed)) == needed;
}

void focus_decide(const struct focus *focus, struct names *names, struct filter *filter)
{
	struct matcher matcher = { .names = names, .filter = filter };
	/* A qualifier depends on the namesakes that have been seen. */
	for (uint32_t location = 0; location < names->model->locations.count; location++)
		names_function_of(names, location);
	table_init(&matcher.by_function, sizeof(uint8_t));
	CLEANUP(freep) bool *passes = must_calloc(focus->stacks.count, sizeof(*passes));
	for (uint32_t i = 0; i < focus->stacks.count; i++) {
		const struct profile_stack *stack = table_value(&focus->stacks, i);
		passes[i] = stack_passes(&matcher, focus->profile, *stack);
	}
	filter->has_verdicts = true;
	VECTOR_FOR_EACH (index, &focus->samples)
		VECTOR_PUSH(&filter->verdicts, passes[*index]);
	table_deinit(&matcher.by_function);
	VECTOR_FREE(&matcher.by_location);
}

struct focus_judge {
	struct matcher matcher;
	struct names
		names; /* Its own, as the outputs may know more by the time they are written. */
	struct profile *profile;
};

static bool judge_sample(void *context, const struct resolved *sample)
{
	struct focus_judge *judge = context;
	return stack_passes(&judge->matcher, judge->profile,
			    profile_stack_of(judge->profile, sample));
}

struct focus_judge *focus_judge_create(struct filter *filter, struct profile *profile)
{
	struct focus_judge *judge = must_calloc(1, sizeof(*judge));
	judge->matcher = (struct matcher){ .names = &judge->names, .filter = filter };
	table_init(&judge->matcher.by_function, sizeof(uint8_t));
	names_init(&judge->names, profile->model, false);
	judge->profile = profile;
	filter->judge = judge_sample;
	filter->judge_context = judge;
	return judge;
}

void focus_judge_destroy(struct focus_judge *judge)
{
	if (!judge)
		return;
	table_deinit(&judge->matcher.by_function);
	VECTOR_FREE(&judge->matcher.by_location);
	names_deinit(&judge->names);
	free(judge);
}
