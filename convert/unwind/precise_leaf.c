#include "convert/unwind/precise_leaf.h"

/* How far a thread may have come before its interrupt, in calls and in bytes of code. */
#define MAX_CALLS 3
#define MAX_DISTANCE 256

static const struct symbol *function_at(const struct code_place *place)
{
	return place->build ? build_bounds_at(place->build, place->address) : NULL;
}

static struct code_place place_of_frame(struct rules *rules, const struct stack *stack,
					size_t index)
{
	return code_place_of(rules,
			     model_location(rules->model, stack->frames.items[index].location));
}

static void drop_frames(struct stack *stack, size_t count)
{
	stack->frames.count -= count;
	memmove(stack->frames.items, stack->frames.items + count,
		stack->frames.count * sizeof(struct stack_frame));
}

/* True if, not far before `place`, its function calls the one that starts at `callee`. */
static bool has_just_called(const struct arch *arch, const struct code_place *place,
			    uint64_t callee)
{
	const struct symbol *function = function_at(place);
	for (uint64_t at = place->address, target;
	     function && at > function->start && place->address - at < MAX_DISTANCE; at--) {
		if (arch->call_before(place->image, at, &target) == CALL_DIRECT && target == callee)
			return true;
	}
	return false;
}

void precise_leaf_fit(struct rules *rules, const struct arch *arch, const struct resolved *sample,
		      struct stack *stack)
{
	if (stack->kernel_count == stack->frames.count)
		return;
	drop_frames(stack, stack->kernel_count);
	stack->kernel_count = 0;
	const struct code_place leaf = code_place_of(rules, sample->location);
	const struct symbol *function = function_at(&leaf);
	const struct code_place walked = place_of_frame(rules, stack, 0);
	/* Nothing tells one function from the next there. */
	if (!function && !function_at(&walked) && leaf.location.binary == walked.location.binary)
		return;
	for (size_t i = 0; function && i <= MAX_CALLS && i < stack->frames.count; i++) {
		const struct code_place place = place_of_frame(rules, stack, i);
		if (function_at(&place) == function) {
			drop_frames(stack, i);
			return;
		}
	}
	if (function && walked.image == leaf.image &&
	    has_just_called(arch, &walked, function->start)) {
		stack_push(stack, 0, 0, 0);
		memmove(stack->frames.items + 1, stack->frames.items,
			(stack->frames.count - 1) * sizeof(struct stack_frame));
		return;
	}
	stack->frames.count = 1;
	stack->truncation = TRUNCATION_SKID;
}
