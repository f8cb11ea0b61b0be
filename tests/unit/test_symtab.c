/* Which symbol holds an address: in tables made by hand, at random, and from kallsyms. */
#include "tests/unit/seeded.h"

#include "libutil/binary/kallsyms.h"

static const char *name_at(struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbol = symtab_find(symtab, address);
	return symbol ? symbol->name : "";
}

static void test_any_order_gives_the_same_names(void **state)
{
	(void)state;
	struct symbol symbols[] = {
		{ 0x100, "__libc_read", 0x10, SYMBOL_GLOBAL, false, false, 0 },
		{ 0x100, "read64", 0x10, SYMBOL_WEAK, false, false, 0 },
		{ 0x100, "read", 0x10, SYMBOL_WEAK, false, false, 0 },
		{ 0x100, "r", 0x100, SYMBOL_GLOBAL, true, false, 0 },
		{ 0x200, "outer", 0x80, SYMBOL_GLOBAL, false, false, 0 },
		{ 0x210, "inner", 0x10, SYMBOL_LOCAL, false, false, 0 },
		{ 0x230, "label", 0x100, SYMBOL_LABEL, true, false, 0 },
		{ 0x300, "sizeless", 0x100, SYMBOL_GLOBAL, true, false, 0 },
		{ 0x300, "sizeless", 1, SYMBOL_GLOBAL, true, false, 0 },
		{ 0x340, "next", 0x10, SYMBOL_LOCAL, false, false, 0 },
		{ 0x500, "time", 0x10, SYMBOL_WEAK, false, false, 0 },
		{ 0x500, "__vdso_time", 0x10, SYMBOL_GLOBAL, false, false, 0 },
		{ 0x600, "__GI_____inner", 0x10, SYMBOL_LOCAL, false, false, 0 },
		{ 0x600, "____inner", 0x10, SYMBOL_LOCAL, false, false, 0 },
		{ UINT64_MAX - 0xf, "last", 0x10, SYMBOL_GLOBAL, false, false, 0 },
	};
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0xff, "" },
		{ 0x100, "read" },
		{ 0x10f, "read" },
		{ 0x110, "" },
		{ 0x20f, "outer" },
		{ 0x210, "inner" },
		{ 0x220, "outer" },
		{ 0x231, "outer" },
		{ 0x280, "" },
		{ 0x33f, "sizeless" },
		{ 0x340, "next" },
		{ 0x350, "" },
		{ 0x500, "__vdso_time" },
		{ 0x600, "____inner" },
		{ UINT64_MAX, "last" },
	};
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
		for (size_t left = ARRAY_SIZE(symbols); left; left--) {
			struct symbol *pick = &symbols[seeded_below(&seed, left)];
			const struct symbol symbol = *pick;
			*pick = symbols[left - 1];
			symbols[left - 1] = symbol;
			symtab_add(&symtab, symbol);
		}
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
			assert_string_equal(name_at(&symtab, cases[i].address), cases[i].name);
	}
}

static void test_the_innermost_of_overlapping_symbols_wins(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 2; round < 300; round++) {
		CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
		struct symbol symbols[12];
		for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
			symbols[i] =
				(struct symbol){ .start = seeded_below(&seed, 100),
						 .name = "f",
						 .size = 1 + (uint32_t)seeded_below(&seed, 30) };
			symtab_add(&symtab, symbols[i]);
		}
		for (uint64_t address = 0; address < 130; address++) {
			const struct symbol *found = symtab_find(&symtab, address);
			assert_true(!found || address - found->start < found->size);
			const uint64_t edge = symtab_next_edge(&symtab, address);
			assert_true(edge > address);
			for (uint64_t later = address; later < MIN(edge, 130); later++)
				assert_ptr_equal(symtab_find(&symtab, later), found);
			for (const struct symbol *s = symbols; s < symbols + ARRAY_SIZE(symbols);
			     s++) {
				if (address - s->start < s->size)
					assert_true(found && (found->start > s->start ||
							      (found->start == s->start &&
							       found->size <= s->size)));
			}
		}
	}
}

static void test_kallsyms_names_only_code_with_bounds(void **state)
{
	(void)state;
	CLEANUP(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	buffer_put_text(&kallsyms.text, "Address Type Name\n"
					"1000 T _stext\n1000 T first\n1100 W weak\n1200 r table\n"
					"1300 t last\n1400 T _etext\n1500 T\n"
					"800000 t lonely\t[mod]\n"
					"900000 t bpf_prog_1\t[bpf]\n900100 t tail\t[mod]");
	kallsyms_parse(&kallsyms);
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = {
		{ 0xfff, "" },	  { 0x1000, "first" },	  { 0x11ff, "weak" },
		{ 0x1200, "" },	  { 0x13ff, "last" },	  { 0x1400, "" },
		{ 0x1500, "" },	  { 0x800fff, "lonely" }, { 0x801000, "" },
		{ 0x900000, "" }, { 0x900100, "tail" },	  { 0x901000, "" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(name_at(&kallsyms.symtab, cases[i].address), cases[i].name);
	assert_int_equal(kallsyms.stext_address, 0x1000);
	assert_null(kallsyms_module(symtab_find(&kallsyms.symtab, 0x1000)));
	assert_string_equal(kallsyms_module(symtab_find(&kallsyms.symtab, 0x900100)), "mod");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_order_gives_the_same_names),
		cmocka_unit_test(test_the_innermost_of_overlapping_symbols_wins),
		cmocka_unit_test(test_kallsyms_names_only_code_with_bounds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
