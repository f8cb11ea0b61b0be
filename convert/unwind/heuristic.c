#include "convert/unwind/heuristic.h"

#include "convert/unwind/frame_edge.h"
#include "convert/unwind/generated.h"

/* Longer than any C library's _start. */
#define ENTRY_CODE_SIZE 64
/* How far into a leaf we believe an address to be, going by its start alone. */
#define LEAF_SIZE_LIMIT (4 * KIB)
#define STACK_ALIGNMENT 16
/* How far up the stack a frame's own return address is sought. */
#define FRAME_SIZE_LIMIT 256

static bool is_program_entry(const struct code_place *place)
{
	if (!place->image || !place->image->header.e_entry)
		return false;
	const uint64_t entry = place->image->header.e_entry;
	if (place->address - entry >= ENTRY_CODE_SIZE)
		return false;
	/* Once unwind information or the filler starts, _start is over. */
	const struct arch *arch = arch_of_image(place->image);
	for (uint64_t address = entry; address < place->address; address++) {
		if (!arch || arch->is_padding(place->image, address) ||
		    rule_cache_covers(place->build, address))
			return false;
	}
	return true;
}

bool heuristic_is_entry(struct rules *rules, struct location location)
{
	const struct code_place place = code_place_of(rules, location);
	return is_program_entry(&place);
}

/* The return address is `words` up from the stack pointer, or still in the link register. */
static enum truncation read_return(const struct frame_state *state, unsigned words,
				   uint64_t *caller, uint64_t *sp)
{
	const struct arch *arch = state->arch;
	*sp = state->registers[arch->sp];
	if (arch->link != NO_REGISTER) {
		*caller = state->registers[arch->link];
		return frame_knows(state, arch->link) ? TRUNCATION_NONE : TRUNCATION_REGISTER;
	}
	*sp += (uint64_t)(words + 1) * arch->word_size;
	return frame_read(state, *sp - arch->word_size, caller);
}

static enum truncation step_unframed(struct frame_state *state, enum frame_shape shape)
{
	uint64_t caller = 0, sp, fp = 0;
	const enum truncation truncation = read_return(state, shape != SHAPE_BARE, &caller, &sp);
	if (truncation)
		return truncation;
	if (shape == SHAPE_PUSHED &&
	    frame_read(state, state->registers[state->arch->sp], &fp) == TRUNCATION_NONE)
		frame_set(state, state->arch->fp, fp);
	frame_return(state, caller, sp);
	return TRUNCATION_NONE;
}

static enum truncation step_signal(struct frame_state *state)
{
	const uint64_t sp = state->registers[state->arch->sp];
	for (unsigned number = 0; number < state->arch->register_count; number++) {
		uint64_t value = 0;
		const enum truncation truncation =
			frame_read(state, sp + state->arch->signal_offsets[number], &value);
		if (truncation)
			return truncation;
		frame_set(state, number, value);
	}
	state->is_return = false;
	return state->registers[state->arch->sp] > sp ? TRUNCATION_NONE : TRUNCATION_OTHER_STACK;
}

/* Until a function has its frame, the link register tells of a nearer one than the fp does. */
static bool is_in_link(const struct heuristic_step *step, const struct frame_state *state,
		       const struct code_place *place)
{
	const struct arch *arch = state->arch;
	uint64_t start = 0, framed_start = 0, framed = 0;
	if (state->is_return || !frame_knows(state, arch->link) ||
	    code_place_judge(step->view, arch, place, state->registers[arch->link], &start) !=
		    CALLS_HERE)
		return false;
	const uint64_t link = state->registers[arch->link] & ~state->signature_bits;
	const enum verdict verdict =
		frame_read(state, state->registers[arch->fp] + arch->word_size, &framed) ?
			NOT_A_RETURN :
			code_place_judge(step->view, arch, place, framed, &framed_start);
	if (verdict == CALLS_HERE && start != framed_start)
		return start > framed_start;
	/* It is left over if the call lies on the way from that function's start to here. */
	if (state->registers[arch->pc] - link <= place->address - start)
		return false;
	return verdict == CALLS_ELSEWHERE ||
	       (place->address - start < LEAF_SIZE_LIMIT &&
		arch->shape_at(place->image, start, false) != SHAPE_BARE);
}

static enum truncation read_slot(const struct frame_state *state, struct slot slot,
				 uint64_t *address, uint64_t *value)
{
	const unsigned base = slot.base == FROM_SP ? state->arch->sp : state->arch->fp;
	if (!frame_knows(state, base))
		return TRUNCATION_REGISTER;
	*address = state->registers[base] + (uint64_t)slot.offset;
	return *address < state->registers[state->arch->sp] ? TRUNCATION_NO_UNWIND_INFO :
							      frame_read(state, *address, value);
}

static enum truncation step_traced(const struct heuristic_step *step, struct frame_state *state,
				   const struct code_place *place, const struct trace *trace)
{
	const struct arch *arch = state->arch;
	uint64_t at = 0, caller = 0, fp_at, fp = 0, target;
	const enum truncation truncation = read_slot(state, trace->returns, &at, &caller);
	if (truncation)
		return truncation;
	/* A call of another function fits too, if that made a tail call; but not for a guess. */
	const enum verdict needed = trace->kind == TRACE_GUESS ? MAY_CALL_HERE : CALLS_ELSEWHERE;
	if (code_place_judge(step->view, arch, place, caller, &target) < needed)
		return TRUNCATION_NO_UNWIND_INFO;
	const bool has_fp = trace->saved_fp.base && !read_slot(state, trace->saved_fp, &fp_at, &fp);
	state->known &= trace->saved_fp.base ? 0 : UINT64_C(1) << arch->fp;
	if (has_fp)
		frame_set(state, arch->fp, fp);
	frame_return(state, caller, at + arch->word_size);
	return TRUNCATION_NONE;
}

static enum truncation step_framed(const struct heuristic_step *step, struct frame_state *state,
				   const struct code_place *place, enum verdict needed)
{
	const struct arch *arch = state->arch;
	const uint64_t fp = state->registers[arch->fp], sp = state->registers[arch->sp];
	if (!frame_knows(state, arch->fp))
		return TRUNCATION_REGISTER;
	if (fp < sp || fp % arch->word_size)
		return TRUNCATION_NO_UNWIND_INFO;
	uint64_t caller_fp = 0, caller = 0, target = 0;
	const enum truncation truncation = frame_read(state, fp + arch->word_size, &caller);
	if (truncation || frame_read(state, fp, &caller_fp) != TRUNCATION_NONE)
		return truncation == state->copy_end ? truncation : TRUNCATION_NO_UNWIND_INFO;
	if (code_place_judge(step->view, arch, place, caller, &target) < needed)
		return TRUNCATION_NO_UNWIND_INFO;
	/* Nothing says where the function saved the other registers. */
	state->known = 0;
	frame_set(state, arch->fp, caller_fp);
	frame_return(state, caller, fp + 2 * (uint64_t)arch->word_size);
	if (arch->link != NO_REGISTER)
		frame_forget(state, arch->sp);
	return TRUNCATION_NONE;
}

/*
 * musl's start-up code has neither unwind information nor frame pointers. If the first return
 * address above a frame is the thread's entry, no frame can lie between them.
 */
static bool step_to_entry(const struct heuristic_step *step, struct frame_state *state,
			  const struct code_place *place)
{
	const struct arch *arch = state->arch;
	if (!state->is_return || !place->image || arch->link != NO_REGISTER)
		return false;
	const uint64_t sp = state->registers[arch->sp];
	uint64_t word = 0, target;
	for (uint64_t end = sp + STACK_ALIGNMENT; end <= sp + FRAME_SIZE_LIMIT;
	     end += STACK_ALIGNMENT) {
		if (frame_read(state, end - arch->word_size, &word) != TRUNCATION_NONE)
			return false;
		if (code_place_judge(step->view, arch, place, word, &target) == NOT_A_RETURN)
			continue;
		const struct code_place caller = code_place_at(step->view, word, true);
		if (!caller.image ||
		    (!is_program_entry(&caller) &&
		     arch->shape_at(caller.image, caller.address, true) != SHAPE_THREAD_ENTRY))
			return false;
		frame_set(state, arch->fp, 0);
		frame_return(state, word, end);
		return true;
	}
	return false;
}

enum truncation heuristic_step(struct heuristic_step *step, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const struct code_place place =
		code_place_at(step->view, state->registers[arch->pc], state->is_return);
	if (state->bare_sp && state->bare_sp == state->registers[arch->sp])
		return step_unframed(state, SHAPE_BARE);
	const bool is_jit =
		!place.image || process_state(step->view->process)->runtime == RUNTIME_NODE;
	const enum edge edge = is_jit ? frame_edge_step(step->view, &place, state) : EDGE_UNKNOWN;
	if (edge == EDGE_FOUND)
		return TRUNCATION_NONE;
	const enum frame_shape shape =
		place.image ? arch->shape_at(place.image, place.address, state->is_return) :
			      generated_shape(step->view, state, &place, edge == EDGE_FAR);
	step->is_planted = shape == SHAPE_SIGNAL_RETURN || shape == SHAPE_PLANTED_ENTRY;
	if (shape == SHAPE_SIGNAL_RETURN)
		return step_signal(state);
	if (shape == SHAPE_UNCLEAR)
		return TRUNCATION_JIT_PROLOGUE;
	/* The system call's result, which is in the first register, is 0 in the new thread. */
	const bool is_new_thread =
		shape == SHAPE_CLONED && frame_knows(state, 0) && !state->registers[0];
	step->reached_entry = shape == SHAPE_PLANTED_ENTRY || is_new_thread;
	if (step->reached_entry)
		return TRUNCATION_NONE;
	if (shape != SHAPE_FRAMED && shape != SHAPE_CLONED)
		return step_unframed(state, shape);
	if (is_in_link(step, state, &place))
		return step_unframed(state, SHAPE_BARE);
	const struct trace trace =
		code_place_trace(step->view->rules, arch, &place, state->is_return);
	enum truncation truncation =
		trace.kind ? step_traced(step, state, &place, &trace) : TRUNCATION_NO_UNWIND_INFO;
	if (truncation && trace.kind <= TRACE_GUESS)
		truncation = step_framed(step, state, &place,
					 trace.may_be_bare ? CALLS_HERE : MAY_CALL_HERE);
	if (!truncation)
		return TRUNCATION_NONE;
	step->reached_entry = is_program_entry(&place);
	return step->reached_entry || step_to_entry(step, state, &place) ? TRUNCATION_NONE :
									   truncation;
}
