#include "convert/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 32
#define MAX_STEPS 1000

/* The first failure sticks. */
struct machine {
	const struct frame_state *state;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	enum truncation failure;
};

static void fail(struct machine *m, enum truncation cause)
{
	if (!m->failure)
		m->failure = cause;
}

static void push(struct machine *m, uint64_t value)
{
	if (m->depth == MAX_DEPTH)
		fail(m, TRUNCATION_BAD_RULE);
	else
		m->values[m->depth++] = m->state->arch->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct machine *m, uint64_t below)
{
	if (below < m->depth)
		return m->values[m->depth - 1 - below];
	fail(m, TRUNCATION_BAD_RULE);
	return 0;
}

static uint64_t pop(struct machine *m)
{
	const uint64_t value = peek(m, 0);
	m->depth -= m->depth > 0;
	return value;
}

static void push_register(struct machine *m, uint64_t number, uint64_t offset)
{
	if (frame_knows(m->state, number))
		push(m, m->state->registers[number] + offset);
	else
		fail(m, TRUNCATION_REGISTER);
}

static void load(struct machine *m, uint64_t size)
{
	uint64_t value = 0;
	const enum truncation truncation = frame_read(m->state, pop(m), &value);
	if (truncation)
		fail(m, truncation);
	push(m, size < sizeof(value) ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static int64_t as_signed(const struct machine *m, uint64_t value)
{
	return m->state->arch->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct machine *m, uint8_t operation)
{
	const uint64_t b = pop(m), a = pop(m);
	const int order = COMPARE(as_signed(m, a), as_signed(m, b));
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(as_signed(m, a) >> MIN(b, 63));
	case DW_OP_eq:
		return order == 0;
	case DW_OP_ne:
		return order != 0;
	case DW_OP_lt:
		return order < 0;
	case DW_OP_le:
		return order <= 0;
	case DW_OP_gt:
		return order > 0;
	case DW_OP_ge:
		return order >= 0;
	default:
		fail(m, TRUNCATION_BAD_RULE);
		return 0;
	}
}

static void swap_top(struct machine *m)
{
	const uint64_t top = pop(m), below = pop(m);
	push(m, top);
	push(m, below);
}

static void execute(struct machine *m, const Dwarf_Op *op, uint64_t cfa)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(m, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(m, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(m, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(m, op->number, op->number2);
		break;
	case DW_OP_regx:
		push_register(m, op->number, 0);
		break;
	case DW_OP_call_frame_cfa:
		push(m, cfa);
		break;
	case DW_OP_plus_uconst:
		push(m, pop(m) + op->number);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		load(m, op->atom == DW_OP_deref ? sizeof(uint64_t) : op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push(m, peek(m, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(m);
		break;
	case DW_OP_swap:
		swap_top(m);
		break;
	case DW_OP_neg:
		push(m, -pop(m));
		break;
	case DW_OP_not:
		push(m, ~pop(m));
		break;
	case DW_OP_nop:
	case DW_OP_stack_value:
		break;
	default:
		push(m, combine(m, op->atom));
	}
}

/* The index of the operation that a jump leads to; `count` if that is the end. */
static size_t jump_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *jump)
{
	const uint64_t target = jump->offset + 3 + (uint64_t)(int16_t)jump->number;
	size_t index = 0;
	while (index < count && ops[index].offset != target)
		index++;
	return index;
}

enum truncation expression_evaluate(const struct frame_state *state, uint64_t cfa,
				    const Dwarf_Op *ops, size_t count,
				    struct expression_result *out)
{
	struct machine m = { .state = state };
	if (count == 0 || count > MAX_STEPS)
		return TRUNCATION_BAD_RULE;
	for (size_t at = 0, steps = 0; at < count && !m.failure; steps++) {
		const Dwarf_Op *op = &ops[at++];
		if (steps == MAX_STEPS)
			return TRUNCATION_BAD_RULE;
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(&m, op, cfa);
		else if (op->atom == DW_OP_skip || pop(&m))
			at = jump_target(ops, count, op);
	}
	out->value = pop(&m);
	out->is_address =
		ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx;
	return m.failure;
}
