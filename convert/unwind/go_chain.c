#include "convert/unwind/go_chain.h"

#include "convert/unwind/cpu/x86_decode.h"

#define X86_CALL_SIZE 5
/* From the instruction before it to that after it, with the padding that aligns it. */
#define DUFF_CALL_SIZE 48

bool go_function_of(const struct code_view *view, const struct stack *stack, size_t index,
		    struct code_place *place, struct go_function *out)
{
	if (index < stack->kernel_count || index >= stack->frames.count)
		return false;
	const struct code_place found =
		code_place_of(view->rules, model_location(view->rules->model,
							  stack->frames.items[index].location));
	if (place)
		*place = found;
	return found.build && build_go_function(found.build, found.address, out);
}

/* From Go 1.21 the last frame does, if it is this one: first with no return address beside it. */
static bool saves_fp_twice(const struct code_view *view, const struct stack *stack)
{
	struct go_function function;
	return go_function_of(view, stack, stack->frames.count - 1, NULL, &function) &&
	       strcmp(function.name, "crosscall2") == 0;
}

bool go_chain_append(const struct code_view *view, const struct frame_state *first, uint64_t fp,
		     struct span callchain, struct stack *stack)
{
	const size_t count = callchain.size / sizeof(uint64_t), before = stack->frames.count;
	size_t index = 0;
	while (index < count && span_u64(callchain, index) != PERF_CONTEXT_USER)
		index++;
	/* The marker and the sample's own address, and then a return address for each frame. */
	index += 2;
	for (uint64_t at = first->registers[first->arch->fp]; at != fp; index++) {
		if (index >= count || frame_read(first, at, &at) != TRUNCATION_NONE)
			return false;
	}
	for (bool has_skipped = false; index < count; index++) {
		const uint64_t address = span_u64(callchain, index);
		const struct location location = code_place_at(view, address, true).location;
		if (location.binary->kind != BINARY_UNKNOWN)
			stack_push(stack, model_location_id(view->rules->model, location),
				   address - 1, 0);
		else if (!has_skipped && saves_fp_twice(view, stack))
			has_skipped = true;
		else
			break;
	}
	return stack->frames.count > before;
}

/* Empty on other CPUs than x86-64, whose calls are not read. */
static struct cursor code_of(const struct elf_image *image, const struct go_function *function)
{
	struct cursor code = go_cursor_at(image, function->start);
	code.size = image->header.e_machine == EM_X86_64 ?
			    (size_t)MIN(code.size, function->end - function->start) :
			    0;
	return code;
}

/* Moves on to the next bytes that read as a direct call. `start` is the address of the code. */
static bool next_call(struct cursor *code, uint64_t start, uint64_t *call, uint64_t *target)
{
	while (cursor_left(code)) {
		if (cursor_u8(code) != X86_CALL)
			continue;
		struct cursor operand = *code;
		const uint64_t next = start + code->pos - 1 + X86_CALL_SIZE;
		*call = next - 1;
		*target = next + (uint64_t)(int32_t)cursor_u32(&operand);
		return true;
	}
	return false;
}

/* Counts the direct calls of `callee` in `caller`, and gives an address in the last. */
static size_t find_calls(const struct elf_image *image, const struct go_function *caller,
			 uint64_t callee, uint64_t *last)
{
	struct cursor code = code_of(image, caller);
	size_t count = 0;
	for (uint64_t call, target; next_call(&code, caller->start, &call, &target);) {
		if (target == callee) {
			*last = call;
			count++;
		}
	}
	return count;
}

/*
 * True if a function that runs under the frame of `owner` may have been called by another, which
 * has no frame of its own or has left it. Those that switch stacks are such.
 */
static bool may_have_go_between(const struct code_place *place, const struct go_function *owner)
{
	const struct go_table *table = place->build->go_table;
	struct cursor code = code_of(place->image, owner);
	struct go_function callee;
	for (uint64_t call, target; next_call(&code, owner->start, &call, &target);) {
		if (go_function_at(table, target, &callee) && callee.start == target &&
		    callee.moves_sp && !go_makes_frame(table, &callee))
			return true;
	}
	return owner->moves_sp;
}

/* In a prologue or an epilogue, the stack pointer and the frame pointer do not move together. */
static bool is_at_frame_edge(const struct code_place *place)
{
	static const char *const edges[] = {
		"\x48\x89\xe5",						    /* mov %rsp,%rbp */
		"\x48\x89\x2c\x24", "\x48\x89\x6c\x24", "\x48\x89\xac\x24", /* mov %rbp,N(%rsp) */
		"\x48\x8d\x2c\x24", "\x48\x8d\x6c\x24", "\x48\x8d\xac\x24", /* lea N(%rsp),%rbp */
	};
	const struct elf_image *image = place->image;
	const uint64_t at = place->address;
	if (image->header.e_machine != EM_X86_64)
		return false;
	/* The same instructions, below the stack pointer, lead up to a call of duffzero. */
	if (CODE_IS(image, at + 2, "\x6c\x24\xf0"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		if (code_matches(image, at, edges[i], strlen(edges[i])))
			return true;
	}
	/* An add that takes the whole frame off the stack comes after the frame pointer's return.
	 */
	for (unsigned length = 4; length <= 7; length += 3) {
		struct go_frame next;
		const bool adds = length == 7 ? CODE_IS(image, at, "\x48\x81\xc4") :
						CODE_IS(image, at, "\x48\x83\xc4") ||
							CODE_IS(image, at, "\x48\x83\xec\x80");
		if (adds && go_frame_at(place->build->go_table, at + length, &next))
			return !next.size;
	}
	return false;
}

/* Around a call of duffzero or duffcopy, the frame pointer points at a frame that is not there. */
static bool is_around_duff_call(const struct code_place *place)
{
	const struct elf_image *image = place->image;
	for (uint64_t back = 1; image->header.e_machine == EM_X86_64 && back <= DUFF_CALL_SIZE;
	     back++) {
		if (CODE_IS(image, place->address - back, "\x48\x8b\x6d\x00")) /* mov (%rbp),%rbp */
			return false;
		if (CODE_IS(image, place->address - back,
			    "\x48\x8d\x6c\x24\xf0")) /* lea -16(%rsp),%rbp */
			return true;
	}
	return false;
}

/* It is entered from code that may have no frame yet, so more than one caller can be hidden. */
static bool is_entered_anywhere(const struct go_function *function, struct go_frame frame)
{
	return frame.role == GO_INTERRUPTS || starts_with(function->name, "runtime.morestack") ||
	       strcmp(function->name, "runtime.newstack") == 0;
}

/* The function whose frame the next return address belongs to. */
static bool find_frame_owner(const struct code_view *view, const struct stack *stack, size_t index,
			     const struct code_place *place, struct go_function *out)
{
	const struct go_table *table = place->build->go_table;
	const struct arch *arch = arch_of_image(place->image);
	struct code_place next;
	struct go_function function;
	uint64_t target;
	if (!arch || !go_function_of(view, stack, index + 1, &next, &function) ||
	    next.build != place->build)
		return false;
	if (arch->call_before(next.image, next.address + 1, &target) == CALL_DIRECT)
		return go_function_at(table, target, out) && go_makes_frame(table, out);
	/* No call starts a goroutine. Before Go 1.21, this is how the collector's workers are
	 * found. */
	struct go_function closure;
	return strcmp(function.name, "runtime.goexit") == 0 &&
	       strcmp(out->name, "runtime.systemstack") == 0 &&
	       go_function_of(view, stack, index - 1, NULL, &closure) &&
	       go_closure_parent(table, &closure, out);
}

static void set_address(const struct code_view *view, struct stack_frame *frame, uint64_t address)
{
	frame->address = address;
	frame->location = model_location_id(
		view->rules->model, model_locate(view->rules->model, view->process,
						 PERF_RECORD_MISC_USER, address, view->time));
}

static bool add_hidden_caller(const struct code_view *view, struct stack *stack, size_t index,
			      struct go_frame frame)
{
	struct code_place place;
	struct go_function callee;
	if (!go_function_of(view, stack, index, &place, &callee) ||
	    is_entered_anywhere(&callee, frame))
		return false;
	struct go_function owner = callee;
	if (!find_frame_owner(view, stack, index, &place, &owner))
		return false;
	uint64_t call = 0;
	const size_t calls = find_calls(place.image, &owner, callee.start, &call);
	if (!calls && (frame.role != GO_PLAIN || may_have_go_between(&place, &owner)))
		return false;
	/* Of several calls, none is claimed: its line is then that of the function's heading. */
	const uint64_t bias = stack->frames.items[index].address - place.address;
	stack_push(stack, 0, 0, 0);
	struct stack_frame *added = &stack->frames.items[index + 1];
	memmove(added + 1, added, (stack->frames.count - index - 2) * sizeof(*added));
	added->sp = 0;
	set_address(view, added, bias + (calls == 1 ? call : owner.start));
	return true;
}

static bool frame_of(const struct code_view *view, const struct stack_frame *frame,
		     struct code_place *place, struct go_frame *out)
{
	struct rules *rules = view->rules;
	*place = code_place_of(rules, model_location(rules->model, frame->location));
	const struct arch *arch =
		place->build && build_go_table(place->build) ? arch_of_image(place->image) : NULL;
	if (!arch)
		return false;
	const struct rule *rule = rules_get(rules, rules_seek(rules, arch, frame->location));
	*out = rule->kind == RULE_GO ? rule->go : (struct go_frame){ .role = GO_OUTERMOST };
	return rule->kind == RULE_GO || rule->kind == RULE_ENTRY;
}

static bool hides_caller(const struct code_place *place, struct go_frame frame, bool is_interrupted)
{
	if (frame.size)
		return is_interrupted && is_at_frame_edge(place);
	/* The callers of duffzero and duffcopy make a frame for them. */
	struct go_function function;
	return !build_go_function(place->build, place->address, &function) ||
	       !starts_with(function.name, "runtime.duff");
}

bool go_chain_mend_one(const struct code_view *view, struct stack *stack, size_t index)
{
	struct code_place place;
	struct go_frame frame;
	return frame_of(view, &stack->frames.items[index], &place, &frame) &&
	       (!hides_caller(&place, frame, index == stack->kernel_count) ||
		add_hidden_caller(view, stack, index, frame));
}

static enum truncation cut_after(struct stack *stack, size_t index, enum truncation truncation)
{
	stack->frames.count = index + 1;
	return truncation;
}

enum truncation go_chain_mend(const struct code_view *view, struct stack *stack, size_t from)
{
	bool is_interrupted = from == stack->kernel_count;
	for (size_t i = from; i < stack->frames.count; i++) {
		struct code_place place;
		struct go_frame frame;
		if (is_interrupted && i > from)
			set_address(view, &stack->frames.items[i],
				    stack->frames.items[i].address + 1);
		if (!frame_of(view, &stack->frames.items[i], &place, &frame)) {
			is_interrupted = false;
			continue;
		}
		if (frame.role == GO_OUTERMOST || frame.role == GO_DEAD_END)
			return cut_after(stack, i,
					 frame.role == GO_DEAD_END ? TRUNCATION_GO_STACK :
								     TRUNCATION_NONE);
		if (is_interrupted && is_around_duff_call(&place))
			return cut_after(stack, i, TRUNCATION_FRAME_POINTER);
		const bool switches = frame.role == GO_SWITCHES;
		if (hides_caller(&place, frame, is_interrupted)) {
			if (!add_hidden_caller(view, stack, i, frame))
				return cut_after(stack, i,
						 switches ? TRUNCATION_GO_STACK :
							    TRUNCATION_FRAME_POINTER);
			i++;
		}
		is_interrupted = frame.role == GO_INTERRUPTS;
	}
	return TRUNCATION_NONE;
}

bool go_ends_in_scheduler(const struct code_view *view, const struct stack *stack)
{
	struct go_function function;
	size_t index = stack->frames.count - 1;
	if (!go_function_of(view, stack, index, NULL, &function) ||
	    strcmp(function.name, "runtime.morestack") != 0)
		return false;
	while (go_function_of(view, stack, --index, NULL, &function)) {
		if (strcmp(function.name, "runtime.schedule") == 0)
			return true;
	}
	return false;
}
