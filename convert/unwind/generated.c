#include "convert/unwind/generated.h"

/* DWARF's numbers on x86-64. */
enum { RAX = 0, RCX = 2, RBX = 3, R8 = 8, R9 = 9, R10 = 10, R13 = 13 };

#define STACK_ALIGNMENT 16
/* HotSpot aligns each entry, so an address tells which instruction of a prologue it could be. */
#define HOTSPOT_ENTRY_ALIGNMENT 16
#define HOTSPOT_LEAF_FRAME_WORDS 7
#define V8_ARGUMENT_LIMIT 256

struct inquiry {
	const struct code_view *view;
	const struct frame_state *state;
	const struct code_place *place;
	const struct jit_symbol *symbol; /* May be NULL. */
	uint64_t pc, sp, fp;
};

static bool is_return(const struct inquiry *in, uint64_t word)
{
	uint64_t target;
	return code_place_judge(in->view, in->state->arch, in->place, word, &target) >=
	       MAY_CALL_HERE;
}

/* 0 if the stack copy lacks it. */
static uint64_t word_at(const struct inquiry *in, uint64_t base, unsigned words)
{
	uint64_t word = 0;
	frame_read(in->state, base + (uint64_t)words * in->state->arch->word_size, &word);
	return word;
}

static uint64_t register_at(const struct inquiry *in, unsigned number)
{
	return frame_knows(in->state, number) ? in->state->registers[number] : 0;
}

/* The shape that the top of the stack has, unless that is left over. */
static enum frame_shape shape_of_top(const struct inquiry *in)
{
	const uint64_t top = word_at(in, in->sp, 0);
	if (top == in->fp && is_return(in, word_at(in, in->sp, 1)))
		return SHAPE_PUSHED;
	return is_return(in, top) ? SHAPE_BARE : SHAPE_FRAMED;
}

static const struct jit_symbol *symbol_at(const struct inquiry *in, uint64_t address)
{
	const struct code_place place = code_place_at(in->view, address, false);
	return code_place_symbol(in->view->rules, &place);
}

/* Calls leave addresses in this function and its caller in registers, so those do not count. */
static bool is_other_return(const struct inquiry *in, unsigned number)
{
	const uint64_t mask = ~in->state->signature_bits;
	const uint64_t word = register_at(in, number) & mask,
		       framed = word_at(in, in->fp, 1) & mask;
	if (word == framed || !is_return(in, word))
		return false;
	const struct jit_symbol *symbol = symbol_at(in, word);
	return !symbol ||
	       (symbol != in->symbol && symbol != symbol_at(in, framed) && symbol->start != word);
}

/*
 * Optimized code has slots that it does not fill. Its epilogue has the number of arguments in one
 * register, and holds the return address in another while it drops them.
 */
static bool may_be_in_v8_epilogue(const struct inquiry *in, unsigned counter, unsigned holder)
{
	const uint64_t count = register_at(in, counter), top = word_at(in, in->sp, 0);
	if (!count || count > V8_ARGUMENT_LIMIT)
		return false;
	const bool has_arguments = in->sp + (count + 1) * sizeof(uint64_t) < in->fp;
	return ((has_arguments || top == register_at(in, holder)) && is_return(in, top)) ||
	       is_other_return(in, holder);
}

static enum frame_shape v8_shape(const struct inquiry *in)
{
	if (!in->symbol)
		return SHAPE_FRAMED;
	const enum frame_shape top = shape_of_top(in);
	if (in->pc - in->symbol->start < GENERATED_PROLOGUE_SIZE)
		return top;
	/* A mark before the name tells which compiler made the code. */
	const char *colon = strchr(in->symbol->name, ':');
	switch (colon && in->state->arch == &arch_x86_64 ? colon[1] : 0) {
	case '~': /* The interpreter and the baseline compiler fill their frames. */
	case '^':
		return top == SHAPE_FRAMED && is_other_return(in, RCX) ? SHAPE_UNCLEAR : top;
	case '+':
		return may_be_in_v8_epilogue(in, R8, R9) ? SHAPE_UNCLEAR : SHAPE_FRAMED;
	case '*':
		return may_be_in_v8_epilogue(in, RCX, R10) ? SHAPE_UNCLEAR : SHAPE_FRAMED;
	default:
		return top == SHAPE_BARE ? SHAPE_UNCLEAR : SHAPE_FRAMED;
	}
}

/* The interpreter and its adapters pass the caller's stack pointer in a register. */
static bool is_callers_sp(const struct inquiry *in, unsigned number)
{
	return register_at(in, number) >= in->sp && register_at(in, number) <= in->fp;
}

/*
 * Compiled methods start in one of two ways, at these offsets:
 *   0 mov %eax,-N(%rsp)   7 push %rbp              8 mov %rsp,%rbp   11 sub $N,%rsp
 *   0 sub $N,%rsp         7 mov %rbp,N-8(%rsp)    12 mov %rsp,%rbp   15 add $N-8,%rbp
 * The second is for leaves. The JVM names its code only at exit, so there is no symbol to ask.
 */
static bool may_be_in_hotspot_prologue(const struct inquiry *in)
{
	const unsigned offset = in->pc % HOTSPOT_ENTRY_ALIGNMENT;
	if (offset == 8)
		return shape_of_top(in) == SHAPE_PUSHED;
	if (offset == 15)
		return in->fp == in->sp;
	for (unsigned words = 3; (offset == 7 || offset == 12) && words <= HOTSPOT_LEAF_FRAME_WORDS;
	     words += 2) {
		const bool is_below_fp = in->sp + words * sizeof(uint64_t) < in->fp;
		if (is_below_fp && (offset == 7 || word_at(in, in->sp, words - 1) == in->fp) &&
		    is_return(in, word_at(in, in->sp, words)))
			return true;
	}
	return false;
}

static enum frame_shape hotspot_shape(const struct inquiry *in)
{
	const bool is_entering = is_callers_sp(in, R13);
	if (is_entering && shape_of_top(in) == SHAPE_BARE)
		return SHAPE_BARE;
	const bool holds = (is_entering && is_other_return(in, RAX)) ||
			   (is_callers_sp(in, RBX) && is_other_return(in, R13));
	return holds || may_be_in_hotspot_prologue(in) ? SHAPE_UNCLEAR : SHAPE_FRAMED;
}

/*
 * The stack shows no frame, and the code no way out. It is an adapter or the interpreter, on its
 * way into a method, or else a stub with an old return address on top of its own.
 */
static enum frame_shape settle_hotspot_doubt(const struct inquiry *in)
{
	const char *name = in->symbol ? in->symbol->name : "";
	if (strstr(name, "I2C/C2I") || strcmp(name, "Interpreter") == 0)
		return SHAPE_BARE;
	return starts_with(name, "StubRoutines") ? SHAPE_FRAMED : SHAPE_UNCLEAR;
}

static enum frame_shape shape_by_stack(const struct inquiry *in, enum runtime runtime,
				       uint64_t offset)
{
	const struct arch *arch = in->state->arch;
	if (runtime == RUNTIME_NODE)
		return v8_shape(in);
	/* Other runtimes keep the stack aligned inside a frame. */
	const enum frame_shape top = shape_of_top(in);
	if (top == SHAPE_BARE && (in->sp + arch->word_size) % STACK_ALIGNMENT == 0)
		return SHAPE_BARE;
	if (runtime == RUNTIME_JAVA && arch == &arch_x86_64)
		return hotspot_shape(in);
	const bool may_be_prologue = !in->symbol || offset < GENERATED_PROLOGUE_SIZE;
	return top == SHAPE_PUSHED && may_be_prologue ? SHAPE_UNCLEAR : SHAPE_FRAMED;
}

enum frame_shape generated_shape(const struct code_view *view, const struct frame_state *state,
				 const struct code_place *place, bool is_far_from_edge)
{
	const struct arch *arch = state->arch;
	const struct inquiry in = { view,
				    state,
				    place,
				    code_place_symbol(view->rules, place),
				    state->registers[arch->pc],
				    state->registers[arch->sp],
				    frame_knows(state, arch->fp) ? state->registers[arch->fp] : 0 };
	const uint64_t offset = in.symbol ? in.pc - in.symbol->start : UINT64_MAX;
	const enum frame_shape fixed =
		in.symbol && arch->shape_in ? arch->shape_in(in.symbol, offset) : SHAPE_FRAMED;
	if (fixed != SHAPE_FRAMED || state->is_return)
		return fixed;
	if (offset == 0)
		return SHAPE_BARE;
	if (arch->link != NO_REGISTER)
		return in.symbol && is_other_return(&in, arch->link) ? SHAPE_UNCLEAR : SHAPE_FRAMED;
	const enum runtime runtime = process_state(view->process)->runtime;
	const enum frame_shape shape = shape_by_stack(&in, runtime, offset);
	if (!is_far_from_edge)
		return shape;
	if (shape == SHAPE_BARE && runtime == RUNTIME_JAVA)
		return settle_hotspot_doubt(&in);
	return shape == SHAPE_UNCLEAR ? SHAPE_FRAMED : shape;
}
