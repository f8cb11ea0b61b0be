#include "convert/unwind/go_step.h"

#include "convert/unwind/go_chain.h"

/* What the runtime pushes on aarch64 to keep the link register of code that it interrupts. */
#define INTERRUPT_FRAME_SIZE 16

static enum truncation step_with_link(struct go_frame frame, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const uint64_t sp = state->registers[arch->sp];
	uint64_t caller = state->registers[arch->link], link = 0;
	if (!frame.size && (state->is_return || !frame_knows(state, arch->link)))
		return TRUNCATION_REGISTER;
	enum truncation truncation = frame.size ? frame_read(state, sp, &caller) : TRUNCATION_NONE;
	if (!truncation && frame.role == GO_INTERRUPTS)
		truncation = frame_read(state, sp + frame.size, &link);
	if (truncation)
		return truncation;
	state->known = 0;
	frame_return(state, caller, sp + frame.size);
	if (frame.role == GO_INTERRUPTS) {
		frame_set(state, arch->link, link);
		frame_set(state, arch->sp, sp + frame.size + INTERRUPT_FRAME_SIZE);
		state->is_return = false;
	}
	return TRUNCATION_NONE;
}

/* Go keeps no register for its caller, but for the frame pointer below the return address. */
static enum truncation step_by_size(struct go_frame frame, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	if (!frame_knows(state, arch->sp))
		return TRUNCATION_REGISTER;
	if (arch->link != NO_REGISTER)
		return step_with_link(frame, state);
	const uint64_t returns = state->registers[arch->sp] + frame.size;
	const uint64_t fp_slot = returns - arch->word_size;
	uint64_t caller = 0, fp = 0;
	const enum truncation truncation = frame_read(state, returns, &caller);
	if (truncation)
		return truncation;
	const bool has_saved_fp =
		frame.size && (state->is_return || state->registers[arch->fp] == fp_slot);
	state->known &= arch == &arch_x86_64 ? UINT64_C(1) << arch->fp : 0;
	if (arch == &arch_x86_64 && has_saved_fp && !frame_read(state, fp_slot, &fp))
		frame_set(state, arch->fp, fp);
	frame_return(state, caller, returns + arch->word_size);
	state->is_return = frame.role != GO_INTERRUPTS;
	return TRUNCATION_NONE;
}

/* Steps if the function has not left its caller's stack yet, or is back on it. */
static bool step_if_unswitched(const struct code_view *view, struct go_frame frame,
			       const struct stack *stack, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	struct frame_state next = *state;
	struct code_place place;
	struct go_function function;
	/* Only a pushed return address tells: one in a register outlasts the switch. */
	if (state->is_return || arch->link != NO_REGISTER || step_by_size(frame, &next) ||
	    !go_function_of(view, stack, stack->frames.count - 1, &place, &function))
		return false;
	const struct code_place caller = code_place_at(view, next.registers[arch->pc], true);
	uint64_t target;
	if (caller.image != place.image ||
	    arch->call_before(caller.image, caller.address, &target) != CALL_DIRECT ||
	    target != function.start)
		return false;
	*state = next;
	return true;
}

/* A function that was on the system stack already stays there, and so its frame is in the copy. */
static enum truncation step_by_fp(const struct code_view *view, struct stack *stack,
				  struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const uint64_t fp = state->registers[arch->fp], end = fp + 2 * (uint64_t)arch->word_size;
	uint64_t caller = 0, caller_fp = 0;
	if (!frame_knows(state, arch->fp) || fp < state->registers[arch->sp] ||
	    frame_read(state, fp, &caller_fp) || frame_read(state, fp + arch->word_size, &caller))
		return TRUNCATION_GO_STACK;
	const size_t index = stack->frames.count - 1;
	const struct code_place place = code_place_at(view, caller, true);
	stack_push(stack, model_location_id(view->rules->model, place.location), caller - 1, 0);
	const bool is_known = go_chain_mend_one(view, stack, index);
	stack->frames.count--;
	if (!is_known) {
		frame_forget(state, arch->fp);
		return TRUNCATION_GO_STACK;
	}
	state->known = 0;
	frame_set(state, arch->fp, caller_fp);
	frame_return(state, caller, end);
	return TRUNCATION_NONE;
}

/*
 * On the goroutine's stack, its frame is made to follow that of the Go code which called C. The C
 * frames between them are on the system stack, and runtime.systemstack_switch stands for them.
 */
static enum truncation step_callback(const struct code_view *view, struct go_frame frame,
				     const struct stack *stack, struct frame_state *state)
{
	struct go_function function;
	if (!state->is_return ||
	    !go_function_of(view, stack, stack->frames.count - 2, NULL, &function))
		return TRUNCATION_GO_STACK;
	if (!starts_with(function.name, "runtime.cgocallbackg"))
		return step_by_size(frame, state);
	struct frame_state next = *state;
	const enum truncation truncation = step_by_size(frame, &next);
	if (truncation)
		return truncation;
	const struct code_place place = code_place_at(view, next.registers[next.arch->pc], false);
	/* Else C has started the thread, and the goroutine has no more frames. */
	if (!place.build || !build_go_function(place.build, place.address, &function) ||
	    strcmp(function.name, "runtime.systemstack_switch") != 0 ||
	    next.arch->link != NO_REGISTER)
		return TRUNCATION_GO_STACK;
	*state = next;
	frame_forget(state, state->arch->fp);
	state->is_return = false;
	return TRUNCATION_NONE;
}

enum truncation go_step(const struct code_view *view, struct go_frame frame, struct stack *stack,
			struct frame_state *state)
{
	if (frame.role == GO_PLAIN || frame.role == GO_INTERRUPTS)
		return step_by_size(frame, state);
	if (step_if_unswitched(view, frame, stack, state))
		return TRUNCATION_NONE;
	if (frame.role == GO_CALLS_BACK)
		return step_callback(view, frame, stack, state);
	if (frame.role == GO_DEAD_END || state->arch != &arch_x86_64)
		frame_forget(state, state->arch->fp);
	return step_by_fp(view, stack, state);
}
