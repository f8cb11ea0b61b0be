/* Names as people wrote them; a build without libiberty leaves them as they are. */
#include "tests/unit/seeded.h"

#include "convert/elf/demangle.h"

static void test_names(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "_Zebra", "_Zebra" },
		{ "_Rb_tree", "_Rb_tree" },
		{ "_ZN6shapes4GridIiE4fillEi", "shapes::Grid<int>::fill" },
		{ "_ZN6shapes4fillEi.cold", "shapes::fill" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN3app4fill17h0123456789abcdefE", "app::fill" },
		{ "_ZN3app4fill17h0123456789abcdefE.llvm.123", "app::fill" },
		{ "_ZN3app4fill28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
		  "app::fill::{{closure}}" },
		{ "_RNvCs1234_3app4fill", "app::fill" },
		{ "_RNvCs1234_3app4fill.llvm.123", "app::fill" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *name = name_demangle(cases[i][0]);
#ifdef HAVE_LIBIBERTY
		assert_string_equal(name, cases[i][1]);
#else
		assert_string_equal(name, cases[i][0]);
#endif
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_names) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
