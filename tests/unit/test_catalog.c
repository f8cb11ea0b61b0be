/* Inputs share a build and its functions, and a build that nobody holds can be let go. */
#include "tests/unit/seeded.h"

#include "convert/catalog/catalog.h"

static struct build *open_self(struct catalog *catalog, const char *ran_from)
{
	struct build *build = NULL;
	assert_true(succeeded(catalog_open(catalog, "/proc/self/exe", ran_from, false, &build)));
	return build;
}

static void test_a_build_is_loaded_once(void **state)
{
	(void)state;
	CLEANUP(catalog_deinit) struct catalog catalog;
	assert_true(succeeded(catalog_init(&catalog, &(struct name_sources){ 0 })));
	struct build *first = open_self(&catalog, "/bin/app");
	build_symbols(first);
	catalog_release(first);
	struct build *second = open_self(&catalog, "/bin/app");
	assert_ptr_equal(first, second);
	assert_true(second->has_symbols);
	assert_ptr_not_equal(open_self(&catalog, "/opt/app"), first);
}

static void test_only_builds_that_nobody_holds_are_trimmed(void **state)
{
	(void)state;
	CLEANUP(catalog_deinit) struct catalog catalog;
	assert_true(succeeded(catalog_init(&catalog, &(struct name_sources){ 0 })));
	catalog_release(open_self(&catalog, "/bin/gone"));
	struct build *held = open_self(&catalog, "/bin/held");
	catalog_release(open_self(&catalog, "/bin/held"));
	catalog_release(open_self(&catalog, "/bin/also-gone"));
	catalog_trim(&catalog);
	assert_int_equal(catalog.builds.count, 1);
	assert_ptr_equal(open_self(&catalog, "/bin/held"), held);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_build_is_loaded_once),
		cmocka_unit_test(test_only_builds_that_nobody_holds_are_trimmed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
