#include "convert/unwind/untabled.h"

/* Longer than any C library's _start. */
#define ENTRY_CODE_SIZE 64
/* How far into a function we believe an address to be, going by its start alone. */
#define FUNCTION_SIZE_LIMIT (64 * KIB)
#define LEAF_SIZE_LIMIT (4 * KIB)
/* How far up the stack a frame's own return address is sought. */
#define FRAME_SIZE_LIMIT 256

/* An address of the process that is being unwound. */
struct code_place {
	struct location location;
	const struct elf_image *image; /* NULL if its bytes are not at hand. */
	uint64_t address;	       /* In the image. */
};

static struct code_place place_of(struct rules *rules, struct location location)
{
	struct code_place place = { .location = location };
	const struct elf_image *image = finder_image(&rules->model->finder, location.binary);
	if (image && !image->is_debug_only &&
	    elf_image_address(image, location.offset, &place.address))
		place.image = image;
	return place;
}

/* For a return address, the place is that of the address itself, found through its call. */
static struct code_place locate(const struct untabled_step *step, uint64_t address, bool is_return)
{
	struct model *model = step->rules->model;
	struct code_place place =
		place_of(step->rules, model_locate(model, step->process, PERF_RECORD_MISC_USER,
						   address - is_return, step->time));
	place.address += is_return;
	return place;
}

static bool is_program_entry(struct rules *rules, const struct code_place *place)
{
	if (!place->image || !place->image->header.e_entry)
		return false;
	const uint64_t entry = place->image->header.e_entry;
	if (place->address - entry >= ENTRY_CODE_SIZE)
		return false;
	/* Once a table or the filler starts, _start is over. */
	const struct arch *arch = arch_of_image(place->image);
	for (uint64_t address = entry; address < place->address; address++) {
		if (!arch || arch->is_padding(place->image, address) ||
		    rules_cover(rules, place->location.binary, address))
			return false;
	}
	return true;
}

bool untabled_is_entry(struct rules *rules, struct location location)
{
	const struct code_place place = place_of(rules, location);
	return is_program_entry(rules, &place);
}

static enum frame_shape shape_of(const struct untabled_step *step, const struct frame_state *state,
				 const struct code_place *place)
{
	const struct arch *arch = state->arch;
	if (place->image)
		return arch->shape_at(place->image, place->address, state->is_return);
	const struct jit_symbol *symbol = jits_symbol(
		&step->rules->model->jits, place->location.jit_tag, place->location.offset);
	return symbol ? arch->shape_in(symbol, state->registers[arch->pc] - symbol->start) :
			SHAPE_FRAMED;
}

/* What is known of a word that may be the return address of the function at `place`. */
enum verdict {
	NOT_A_RETURN,
	CALLS_ELSEWHERE, /* It follows a call of some other function. */
	MAY_CALL_HERE,
	CALLS_HERE, /* Or a function that starts not far before. */
};

static enum verdict judge(const struct untabled_step *step, const struct arch *arch,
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
	if (caller.image != place->image ||
	    rules_cover(step->rules, place->location.binary, *target))
		return CALLS_ELSEWHERE;
	return place->address - *target < FUNCTION_SIZE_LIMIT ? CALLS_HERE : CALLS_ELSEWHERE;
}

/* The return address is `words` up from the stack pointer, or still in the link register. */
static enum cut read_return(const struct frame_state *state, unsigned words, uint64_t *caller,
			    uint64_t *sp)
{
	const struct arch *arch = state->arch;
	*sp = state->registers[arch->sp];
	if (arch->link != NO_REGISTER) {
		*caller = state->registers[arch->link];
		return frame_knows(state, arch->link) ? CUT_NONE : CUT_REGISTER;
	}
	*sp += (uint64_t)(words + 1) * arch->word_size;
	return frame_read(state, *sp - arch->word_size, caller);
}

static enum cut step_unframed(struct frame_state *state, enum frame_shape shape)
{
	uint64_t caller = 0, sp, fp = 0;
	const enum cut cut = read_return(state, shape != SHAPE_BARE, &caller, &sp);
	if (cut)
		return cut;
	if (shape == SHAPE_PUSHED &&
	    frame_read(state, state->registers[state->arch->sp], &fp) == CUT_NONE)
		frame_set(state, state->arch->fp, fp);
	frame_return(state, caller, sp);
	return CUT_NONE;
}

static enum cut step_signal(struct frame_state *state)
{
	const uint64_t sp = state->registers[state->arch->sp];
	for (unsigned number = 0; number < state->arch->register_count; number++) {
		uint64_t value = 0;
		const enum cut cut =
			frame_read(state, sp + state->arch->signal_offsets[number], &value);
		if (cut)
			return cut;
		frame_set(state, number, value);
	}
	state->is_return = false;
	return state->registers[state->arch->sp] > sp ? CUT_NONE : CUT_OTHER_STACK;
}

/* A leaf that keeps no frame: its return address is where the call left it. */
static bool is_bare_leaf(const struct untabled_step *step, const struct frame_state *state,
			 const struct code_place *place)
{
	uint64_t caller = 0, sp, target = 0;
	if (state->is_return || !place->image || read_return(state, 0, &caller, &sp) != CUT_NONE)
		return false;
	/* In a function that does make a frame, such a word is left over from an earlier call. */
	return judge(step, state->arch, place, caller, &target) == CALLS_HERE &&
	       place->address - target < LEAF_SIZE_LIMIT &&
	       state->arch->shape_at(place->image, target, false) != SHAPE_BARE;
}

/*
 * In a prologue or an epilogue the frame pointer is still the caller's, and following it would
 * skip the caller. The sign is a return address below it, from a call of a function that starts
 * nearer to the pc than `start`, where the function that the frame pointer speaks for does.
 */
static bool step_half_framed(const struct untabled_step *step, struct frame_state *state,
			     const struct code_place *place, uint64_t start)
{
	const struct arch *arch = state->arch;
	const uint64_t sp = state->registers[arch->sp];
	uint64_t caller = 0, caller_sp = 0;
	for (unsigned words = 0; words < FRAME_SIZE_LIMIT / arch->word_size; words++) {
		uint64_t word = 0, above, target = 0;
		if (sp + (uint64_t)words * arch->word_size >= state->registers[arch->fp] ||
		    read_return(state, words, &word, &above) != CUT_NONE)
			break;
		if (judge(step, arch, place, word, &target) == CALLS_HERE && target > start) {
			start = target;
			caller = word;
			caller_sp = above;
		}
	}
	if (!caller)
		return false;
	state->known &= UINT64_C(1) << arch->fp;
	frame_return(state, caller, caller_sp);
	return true;
}

static enum cut step_framed(const struct untabled_step *step, struct frame_state *state,
			    const struct code_place *place)
{
	const struct arch *arch = state->arch;
	const uint64_t fp = state->registers[arch->fp], sp = state->registers[arch->sp];
	if (!frame_knows(state, arch->fp))
		return CUT_REGISTER;
	if (fp < sp || fp % arch->word_size)
		return CUT_NO_TABLE;
	uint64_t caller_fp = 0, caller = 0, target = 0;
	const enum cut cut = frame_read(state, fp + arch->word_size, &caller);
	if (cut || frame_read(state, fp, &caller_fp) != CUT_NONE)
		return cut == state->dump_end ? cut : CUT_NO_TABLE;
	const enum verdict verdict = judge(step, arch, place, caller, &target);
	const bool is_direct = verdict == CALLS_HERE || verdict == CALLS_ELSEWHERE;
	if (is_direct && !state->is_return &&
	    step_half_framed(step, state, place, verdict == CALLS_HERE ? target : 0))
		return CUT_NONE;
	if (verdict < MAY_CALL_HERE)
		return CUT_NO_TABLE;
	/* Nothing says where the function saved the other registers. */
	state->known = 0;
	frame_set(state, arch->fp, caller_fp);
	frame_return(state, caller, fp + 2 * (uint64_t)arch->word_size);
	if (arch->link != NO_REGISTER)
		frame_forget(state, arch->sp);
	return CUT_NONE;
}

/*
 * musl's start-up code has neither tables nor frame pointers. If the first return address above
 * a frame is the thread's entry, no frame can lie between them.
 */
static bool step_to_entry(const struct untabled_step *step, struct frame_state *state,
			  const struct code_place *place)
{
	const struct arch *arch = state->arch;
	if (!state->is_return || !place->image || arch->link != NO_REGISTER)
		return false;
	const uint64_t sp = state->registers[arch->sp], alignment = 16;
	uint64_t word = 0, target;
	for (uint64_t end = sp + alignment; end <= sp + FRAME_SIZE_LIMIT; end += alignment) {
		if (frame_read(state, end - arch->word_size, &word) != CUT_NONE)
			return false;
		if (judge(step, arch, place, word, &target) == NOT_A_RETURN)
			continue;
		const struct code_place caller = locate(step, word, true);
		if (!caller.image ||
		    (!is_program_entry(step->rules, &caller) &&
		     arch->shape_at(caller.image, caller.address, true) != SHAPE_THREAD_ENTRY))
			return false;
		frame_set(state, arch->fp, 0);
		frame_return(state, word, end);
		return true;
	}
	return false;
}

enum cut untabled_step(struct untabled_step *step, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const struct code_place place = locate(step, state->registers[arch->pc], state->is_return);
	const enum frame_shape shape = shape_of(step, state, &place);
	step->was_signal = shape == SHAPE_SIGNAL_RETURN;
	if (step->was_signal)
		return step_signal(state);
	if (shape != SHAPE_FRAMED)
		return step_unframed(state, shape);
	if (is_bare_leaf(step, state, &place))
		return step_unframed(state, SHAPE_BARE);
	const enum cut cut = step_framed(step, state, &place);
	if (!cut)
		return CUT_NONE;
	step->reached_entry = is_program_entry(step->rules, &place);
	return step->reached_entry || step_to_entry(step, state, &place) ? CUT_NONE : cut;
}
