#include "convert/python/join.h"

#include "convert/python/evaluator.h"

struct attempt {
	struct joiner *joiner;
	struct location evaluator;
	const struct python_frames *frames;
	const struct stack *stack;
};

void python_frames_deinit(struct python_frames *frames)
{
	VECTOR_FREE(&frames->offsets);
	VECTOR_FREE(&frames->calls);
}

void joiner_init(struct joiner *joiner, struct model *model)
{
	*joiner = (struct joiner){ .model = model };
	table_init(&joiner->roles, sizeof(enum code_role));
}

void joiner_deinit(struct joiner *joiner)
{
	table_deinit(&joiner->roles);
	VECTOR_FREE(&joiner->places);
	stack_deinit(&joiner->joined);
}

static struct location interpreted_location(struct model *model)
{
	return (struct location){ .binary = binaries_named(&model->binaries, BINARY_INTERPRETED,
							   INTERPRETED_NAME) };
}

void joiner_mark(struct joiner *joiner, const char *name, struct stack *stack)
{
	struct location location = interpreted_location(joiner->model);
	location.offset = interpreted_offset(&joiner->model->interpreted, name, NULL);
	stack_push(stack, model_location_id(joiner->model, location), 0, 0);
}

static enum code_role role_at(const struct attempt *attempt, size_t index)
{
	struct joiner *joiner = attempt->joiner;
	const uint32_t id = attempt->stack->frames.items[index].location;
	const struct location location = model_location(joiner->model, id);
	if (location.binary != attempt->evaluator.binary)
		return ROLE_OTHER;
	enum code_role *role = table_ensure(&joiner->roles, location_key(location));
	if (!*role)
		*role = evaluator_role(joiner->model, location, attempt->evaluator.offset);
	return *role;
}

/* The first evaluator's index from `index` on, or the count of frames. */
static size_t next_evaluator(const struct attempt *attempt, size_t index)
{
	while (index < attempt->stack->frames.count && role_at(attempt, index) != ROLE_EVALUATOR)
		index++;
	return index;
}

bool joiner_sees_evaluator(struct joiner *joiner, struct location evaluator,
			   const struct stack *stack)
{
	const struct attempt attempt = { joiner, evaluator, NULL, stack };
	return next_evaluator(&attempt, stack->kernel_count) < stack->frames.count;
}

static bool has_addresses(const struct attempt *attempt)
{
	const struct stack *stack = attempt->stack;
	return attempt->frames->calls.items[0].stack_address &&
	       stack->frames.items[stack->frames.count - 1].sp;
}

/* A native frame reaches from its stack pointer to its caller's. */
static bool place_by_address(const struct attempt *attempt)
{
	const struct stack *stack = attempt->stack;
	const struct stack_frame *frames = stack->frames.items;
	size_t index = stack->kernel_count;
	VECTOR_FOR_EACH (call, &attempt->frames->calls) {
		if (!call->stack_address)
			break;
		while (index + 1 < stack->frames.count &&
		       (call->stack_address < frames[index].sp ||
			call->stack_address >= frames[index + 1].sp))
			index++;
		if (index + 1 >= stack->frames.count)
			return stack_is_truncated(stack) &&
			       call->stack_address >= frames[stack->frames.count - 1].sp;
		if (role_at(attempt, index) == ROLE_OTHER)
			return false;
		VECTOR_PUSH(&attempt->joiner->places, index++);
	}
	return true;
}

/* From the root, as the innermost evaluator may have yet to link its frame in, or be done. */
static bool place_by_count(const struct attempt *attempt)
{
	struct joiner *joiner = attempt->joiner;
	const struct stack *stack = attempt->stack;
	for (size_t index = next_evaluator(attempt, stack->kernel_count);
	     index < stack->frames.count; index = next_evaluator(attempt, index + 1))
		VECTOR_PUSH(&joiner->places, index);
	if (joiner->places.count == attempt->frames->calls.count + 1)
		memmove(joiner->places.items, joiner->places.items + 1,
			--joiner->places.count * sizeof(size_t));
	return joiner->places.count == attempt->frames->calls.count;
}

static void put_native(const struct attempt *attempt, size_t from, size_t to)
{
	if (to > from)
		VECTOR_APPEND(&attempt->joiner->joined.frames, attempt->stack->frames.items + from,
			      to - from);
}

/* The innermost takes the address of the native frame that they stand for, if there is one. */
static void put_python(const struct attempt *attempt, size_t from, size_t to, size_t native)
{
	const struct stack *stack = attempt->stack;
	struct stack_frame replaced = native < stack->frames.count ? stack->frames.items[native] :
								     (struct stack_frame){ 0 };
	struct model *model = attempt->joiner->model;
	struct location location = interpreted_location(model);
	for (size_t i = from; i < to; i++, replaced.address = 0) {
		location.offset = attempt->frames->offsets.items[i];
		stack_push(&attempt->joiner->joined, model_location_id(model, location),
			   replaced.address, replaced.sp);
	}
}

/* Under -X perf, the evaluator's caller is generated code that only repeats its name. */
static bool is_trampoline(const struct attempt *attempt, size_t index)
{
	return index + 1 < attempt->stack->frames.count &&
	       model_location(attempt->joiner->model, attempt->stack->frames.items[index].location)
			       .binary->kind == BINARY_ANONYMOUS;
}

/* Frames that have no place are still known to be callers of all that is there. */
static void put_unplaced(const struct attempt *attempt, size_t native, size_t python)
{
	struct joiner *joiner = attempt->joiner;
	const size_t end = next_evaluator(attempt, native);
	put_native(attempt, native, end);
	if (end == attempt->stack->frames.count)
		joiner_mark(joiner, NO_NATIVE_FRAMES_NAME, &joiner->joined);
	put_python(attempt, python, attempt->frames->offsets.count, end);
}

static void build_joined(const struct attempt *attempt)
{
	struct joiner *joiner = attempt->joiner;
	const struct python_frames *frames = attempt->frames;
	size_t native = 0, python = 0;
	for (size_t i = 0; i < joiner->places.count; i++) {
		const size_t place = joiner->places.items[i], end = frames->calls.items[i].end;
		if (end == python)
			continue;
		put_native(attempt, native, place);
		put_python(attempt, python, end, place);
		native = place + 1 + is_trampoline(attempt, place + 1);
		python = end;
	}
	if (python < frames->offsets.count)
		put_unplaced(attempt, native, python);
	else if (!frames->lacks_root)
		put_native(attempt, native, attempt->stack->frames.count);
}

bool joiner_join(struct joiner *joiner, struct location evaluator,
		 const struct python_frames *frames, struct stack *stack)
{
	const struct attempt attempt = { joiner, evaluator, frames, stack };
	joiner->places.count = joiner->joined.frames.count = 0;
	if (!frames->offsets.count || stack->frames.count == stack->kernel_count)
		return false;
	const bool can_count = !stack_is_truncated(stack) && !frames->lacks_root;
	if (has_addresses(&attempt) ? !place_by_address(&attempt) :
				      can_count && !place_by_count(&attempt))
		return false;
	build_joined(&attempt);
	if (evaluator.binary)
		evaluator.binary->is_interpreter = true;
	stack->frames.count = 0;
	VECTOR_APPEND(&stack->frames, joiner->joined.frames.items, joiner->joined.frames.count);
	if (frames->lacks_root)
		stack->truncation = TRUNCATION_PYTHON_DEPTH;
	return true;
}
