#include "convert/unwind/heuristic.h"

/* Longer than any C library's _start. */
#define ENTRY_CODE_SIZE 64
/* How far into a function we believe an address to be, going by its start alone. */
#define FUNCTION_SIZE_LIMIT (64 * KIB)
#define LEAF_SIZE_LIMIT (4 * KIB)
/* V8 has pushed its frame pointer, and left no gap on the stack, by this offset in a function. */
#define V8_PROLOGUE_SIZE 24
#define STACK_ALIGNMENT 16
/* How far up the stack a frame's own return address is sought. */
#define FRAME_SIZE_LIMIT 256

/* An address of the process that is being unwound. */
struct code_place {
	struct location location;
	struct build *build; /* These two are NULL if its bytes are not at hand. */
	const struct elf_image *image;
	uint64_t address; /* In the image. */
};

static struct code_place place_of(struct rules *rules, struct location location)
{
	struct code_place place = { .location = location };
	struct build *build = finder_build(&rules->model->finder, location.binary);
	if (build && !build->image->is_debug_only &&
	    elf_image_address(build->image, location.offset, &place.address)) {
		place.build = build;
		place.image = build->image;
	}
	return place;
}

/* For a return address, the place is that of the address itself, found through its call. */
static struct code_place locate(const struct heuristic_step *step, uint64_t address, bool is_return)
{
	struct model *model = step->rules->model;
	struct code_place place =
		place_of(step->rules, model_locate(model, step->process, PERF_RECORD_MISC_USER,
						   address - is_return, step->time));
	place.address += is_return;
	return place;
}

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
	const struct code_place place = place_of(rules, location);
	return is_program_entry(&place);
}

/* What is known of a word that may be the return address of the function at `place`. */
enum verdict {
	NOT_A_RETURN,
	CALLS_ELSEWHERE, /* It follows a call of some other function. */
	MAY_CALL_HERE,
	CALLS_HERE, /* Or a function that starts not far before. */
};

static enum verdict judge(const struct heuristic_step *step, const struct arch *arch,
			  const struct code_place *place, uint64_t word, uint64_t *target)
{
	const struct code_place caller = locate(step, word & arch->address_mask, true);
	if (caller.location.binary->kind == BINARY_UNKNOWN)
		return NOT_A_RETURN;
	/* The return from a signal, and some entries, follow no call. */
	if (!caller.image || arch->shape_at(caller.image, caller.address, true) != SHAPE_FRAMED)
		return MAY_CALL_HERE;
	const enum call_kind call = arch->call_before(caller.image, caller.address, target);
	if (call != CALL_DIRECT)
		return call == CALL_INDIRECT ? MAY_CALL_HERE : NOT_A_RETURN;
	if (!place->image)
		return MAY_CALL_HERE;
	if (caller.image != place->image || rule_cache_covers(place->build, *target))
		return CALLS_ELSEWHERE;
	return place->address - *target < FUNCTION_SIZE_LIMIT ? CALLS_HERE : CALLS_ELSEWHERE;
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

static bool holds_return(const struct heuristic_step *step, const struct frame_state *state,
			 const struct code_place *place, unsigned words)
{
	uint64_t word = 0, sp, target;
	return read_return(state, words, &word, &sp) == TRUNCATION_NONE &&
	       judge(step, state->arch, place, word, &target) >= MAY_CALL_HERE;
}

/*
 * There is no code to read. A return address on top of the stack shows that the function has no
 * frame, but only where one from an earlier call cannot have been left in an unused slot.
 */
static enum frame_shape generated_shape(const struct heuristic_step *step,
					const struct frame_state *state,
					const struct code_place *place)
{
	const struct arch *arch = state->arch;
	const struct jit_symbol *symbol = jits_symbol(
		&step->rules->model->jits, place->location.jit_tag, place->location.offset);
	const uint64_t offset = symbol ? state->registers[arch->pc] - symbol->start : UINT64_MAX;
	const enum frame_shape fixed =
		symbol && arch->shape_in ? arch->shape_in(symbol, offset) : SHAPE_FRAMED;
	if (fixed != SHAPE_FRAMED || state->is_return)
		return fixed;
	if (offset == 0)
		return SHAPE_BARE;
	if (arch->link != NO_REGISTER)
		return SHAPE_FRAMED;
	const uint64_t sp = state->registers[arch->sp];
	/* Other runtimes keep the stack aligned inside a frame. */
	const bool is_v8 = process_state(step->process)->runtime == RUNTIME_NODE;
	if (is_v8 ? offset >= V8_PROLOGUE_SIZE : (sp + arch->word_size) % STACK_ALIGNMENT != 0)
		return SHAPE_FRAMED;
	uint64_t top = 0;
	if (is_v8 && frame_read(state, sp, &top) == TRUNCATION_NONE &&
	    top == state->registers[arch->fp])
		return holds_return(step, state, place, 1) ? SHAPE_PUSHED : SHAPE_FRAMED;
	return holds_return(step, state, place, 0) ? SHAPE_BARE : SHAPE_FRAMED;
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
	    judge(step, arch, place, state->registers[arch->link], &start) != CALLS_HERE)
		return false;
	const uint64_t link = state->registers[arch->link] & arch->address_mask;
	const enum verdict verdict =
		frame_read(state, state->registers[arch->fp] + arch->word_size, &framed) ?
			NOT_A_RETURN :
			judge(step, arch, place, framed, &framed_start);
	if (verdict == CALLS_HERE && start != framed_start)
		return start > framed_start;
	/* It is left over if the call lies on the way from that function's start to here. */
	if (state->registers[arch->pc] - link <= place->address - start)
		return false;
	return verdict == CALLS_ELSEWHERE ||
	       (place->address - start < LEAF_SIZE_LIMIT &&
		arch->shape_at(place->image, start, false) != SHAPE_BARE);
}

static struct trace trace_of(const struct heuristic_step *step, const struct frame_state *state,
			     const struct code_place *place)
{
	if (!place->image || !state->arch->trace || arch_of_image(place->image) != state->arch)
		return (struct trace){ .kind = TRACE_NONE };
	const struct key key = key_pair((uintptr_t)place->image | state->is_return, place->address);
	struct trace *trace = table_find(&step->rules->traces, key);
	if (!trace) {
		trace = table_ensure(&step->rules->traces, key);
		*trace = state->arch->trace(place->image, place->address, state->is_return);
	}
	return *trace;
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
	if (judge(step, arch, place, caller, &target) < needed)
		return TRUNCATION_NO_UNWIND_INFO;
	const bool has_fp = trace->saved_fp.base && !read_slot(state, trace->saved_fp, &fp_at, &fp);
	state->known &= trace->saved_fp.base ? 0 : UINT64_C(1) << arch->fp;
	if (has_fp)
		frame_set(state, arch->fp, fp);
	frame_return(state, caller, at + arch->word_size);
	return TRUNCATION_NONE;
}

static enum truncation step_framed(const struct heuristic_step *step, struct frame_state *state,
				   const struct code_place *place)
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
	if (judge(step, arch, place, caller, &target) < MAY_CALL_HERE)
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
		if (judge(step, arch, place, word, &target) == NOT_A_RETURN)
			continue;
		const struct code_place caller = locate(step, word, true);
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
	const struct code_place place = locate(step, state->registers[arch->pc], state->is_return);
	const enum frame_shape shape =
		place.image ? arch->shape_at(place.image, place.address, state->is_return) :
			      generated_shape(step, state, &place);
	step->is_planted = shape == SHAPE_SIGNAL_RETURN || shape == SHAPE_PLANTED_ENTRY;
	if (shape == SHAPE_SIGNAL_RETURN)
		return step_signal(state);
	step->reached_entry = shape == SHAPE_PLANTED_ENTRY;
	if (step->reached_entry)
		return TRUNCATION_NONE;
	if (shape != SHAPE_FRAMED)
		return step_unframed(state, shape);
	if (is_in_link(step, state, &place))
		return step_unframed(state, SHAPE_BARE);
	const struct trace trace = trace_of(step, state, &place);
	enum truncation truncation =
		trace.kind ? step_traced(step, state, &place, &trace) : TRUNCATION_NO_UNWIND_INFO;
	if (truncation && trace.kind <= TRACE_GUESS)
		truncation = step_framed(step, state, &place);
	if (!truncation)
		return TRUNCATION_NONE;
	step->reached_entry = is_program_entry(&place);
	return step->reached_entry || step_to_entry(step, state, &place) ? TRUNCATION_NONE :
									   truncation;
}
