/* DWARF expressions, on a 64-bit and a 32-bit machine. */
#include <dwarf.h>

#include "convert/unwind/expression.h"
#include "tests/unit/seeded.h"

#define OP(name)                     \
	{                            \
		.atom = DW_OP_##name \
	}
#define NUMBER(value)                                             \
	{                                                         \
		.atom = DW_OP_consts, .number = (uint64_t)(value) \
	}
#define SP 0x1000
#define CFA 0x2000

static enum truncation evaluate(const struct arch *arch, const Dwarf_Op *ops, size_t count,
				uint64_t *value)
{
	static const uint8_t stack[] = { 1, 2, 3, 4, 5, 6, 7, 8 };
	struct frame_state frame = { .arch = arch,
				     .copy = { stack, sizeof(stack) },
				     .copy_start = SP,
				     .copy_end = TRUNCATION_COPY_FULL };
	frame_set(&frame, arch_x86_64.sp, SP);
	struct expression_result result = { 0 };
	const enum truncation truncation = expression_evaluate(&frame, CFA, ops, count, &result);
	*value = result.value;
	return truncation;
}

static void test_operators(void **state)
{
	(void)state;
	static const struct {
		uint8_t atom;
		int64_t result; /* Of -8 and 2. */
	} cases[] = {
		{ DW_OP_plus, -6 }, { DW_OP_minus, -10 }, { DW_OP_mul, -16 }, { DW_OP_and, 0 },
		{ DW_OP_or, -6 },   { DW_OP_xor, -6 },	  { DW_OP_shl, -32 }, { DW_OP_shra, -2 },
		{ DW_OP_eq, 0 },    { DW_OP_ne, 1 },	  { DW_OP_lt, 1 },    { DW_OP_le, 1 },
		{ DW_OP_gt, 0 },    { DW_OP_ge, 0 },	  { DW_OP_swap, -8 }, { DW_OP_over, -8 },
		{ DW_OP_drop, -8 }, { DW_OP_dup, 2 },	  { DW_OP_neg, -2 },  { DW_OP_not, -3 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const Dwarf_Op ops[] = { NUMBER(-8), OP(lit2), { .atom = cases[i].atom } };
		uint64_t value;
		assert_int_equal(evaluate(&arch_x86_64, ops, ARRAY_SIZE(ops), &value),
				 TRUNCATION_NONE);
		assert_int_equal(value, (uint64_t)cases[i].result);
		assert_int_equal(evaluate(&arch_i386, ops, ARRAY_SIZE(ops), &value),
				 TRUNCATION_NONE);
		assert_int_equal(value, (uint32_t)cases[i].result);
	}
}

static void test_programs(void **state)
{
	(void)state;
	static const struct {
		Dwarf_Op ops[4];
		size_t count;
		enum truncation truncation;
		uint64_t value;
	} cases[] = {
		{ { OP(breg7), OP(deref) }, 2, TRUNCATION_NONE, 0x0807060504030201 },
		{ { OP(breg7), { .atom = DW_OP_deref_size, .number = 2 } },
		  2,
		  TRUNCATION_NONE,
		  0x0201 },
		{ { OP(call_frame_cfa), OP(lit4), OP(shr) }, 3, TRUNCATION_NONE, CFA >> 4 },
		/* The branch is taken, to the end. */
		{ { OP(lit5), OP(lit1), { DW_OP_bra, 1, 0, 2 }, { DW_OP_lit9, 0, 0, 5 } },
		  4,
		  TRUNCATION_NONE,
		  5 },
		{ { OP(lit5), OP(lit0), { DW_OP_bra, 1, 0, 2 }, { DW_OP_lit9, 0, 0, 5 } },
		  4,
		  TRUNCATION_NONE,
		  9 },
		{ { OP(call_frame_cfa), OP(deref) }, 2, TRUNCATION_COPY_FULL, 0 },
		{ { OP(breg3) }, 1, TRUNCATION_REGISTER, 0 },
		{ { OP(lit1), OP(plus) }, 2, TRUNCATION_BAD_RULE, 0 },
		{ { OP(lit1), OP(lit1), OP(call2) }, 3, TRUNCATION_BAD_RULE, 0 },
		/* Endless loops, the second of which fills the stack. */
		{ { { .atom = DW_OP_skip, .number = (uint64_t)-3 } }, 1, TRUNCATION_BAD_RULE, 0 },
		{ { OP(lit1), { DW_OP_skip, (uint64_t)-4, 0, 1 } }, 2, TRUNCATION_BAD_RULE, 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t value;
		assert_int_equal(evaluate(&arch_x86_64, cases[i].ops, cases[i].count, &value),
				 cases[i].truncation);
		if (!cases[i].truncation)
			assert_int_equal(value, cases[i].value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_operators),
					    cmocka_unit_test(test_programs) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
