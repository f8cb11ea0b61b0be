/* The name of generated code at each time, and the runtime that a path stands for. */
#include "tests/unit/seeded.h"

#include "convert/model/jit.h"

static void add(struct jits *jits, struct jit_map *map, const char *lines, uint64_t written_by)
{
	jits_add_lines(jits, map, (struct span){ (const uint8_t *)lines, strlen(lines) },
		       written_by);
}

static const char *name_of(const struct jits *jits, uint32_t tag, uint64_t address)
{
	const struct jit_symbol *symbol = jits_symbol(jits, tag, address);
	return symbol ? symbol->name : "";
}

static void test_replaced_code_has_no_name_while_in_doubt(void **state)
{
	(void)state;
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	struct jit_map *map = jits_add_map(&jits, NULL);
	const uint32_t before_any_line = jits_tag(&jits, map, 0x108, 5);
	add(&jits, map, "100 20 old\n", 10);
	const uint32_t early = jits_tag(&jits, map, 0x108, 15);
	add(&jits, map, "100 10 new\n", 30);
	assert_string_equal(name_of(&jits, early, 0x108), "old");
	assert_string_equal(name_of(&jits, jits_tag(&jits, map, 0x108, 29), 0x108), "");
	assert_string_equal(name_of(&jits, jits_tag(&jits, map, 0x108, 30), 0x108), "new");
	assert_string_equal(name_of(&jits, before_any_line, 0x108), "");
}

static void test_a_list_takes_back_the_names_that_it_shows_were_in_doubt(void **state)
{
	(void)state;
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	struct jit_map *map = jits_add_map(&jits, NULL);
	map->runtime = RUNTIME_JAVA;
	const uint32_t before_any_list = jits_tag(&jits, map, 0x108, 5);
	add(&jits, map, "100 20 old\n200 20 idle\n", 10);
	const uint32_t confirmed = jits_tag(&jits, map, 0x108, 15);
	add(&jits, map, "100 20 old\n200 20 idle\n", 20);
	assert_int_equal(jits.symbols.count, 3);
	const uint32_t in_doubt = jits_tag(&jits, map, 0x108, 25);
	add(&jits, map, "100 20 new\n", 30);
	const uint32_t after = jits_tag(&jits, map, 0x108, 35);
	add(&jits, map, "100 20 new\n", 40);
	assert_string_equal(name_of(&jits, before_any_list, 0x108), "");
	assert_string_equal(name_of(&jits, confirmed, 0x108), "old");
	assert_string_equal(name_of(&jits, in_doubt, 0x108), "");
	assert_string_equal(name_of(&jits, after, 0x108), "new");
	assert_true(map->is_late);
}

static void add_code(struct jits *jits, struct jit_map *map, const char *name, uint64_t loaded,
		     uint64_t told)
{
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	jit_code_put_head(&bytes, name, (struct span){ 0 });
	const struct note_record note = { .time = told,
					  .other_time = loaded,
					  .ip = 0x100,
					  .sp = 0x20,
					  .bytes = buffer_span(&bytes) };
	assert_true(jits_add_code(jits, map, &note));
}

static void test_a_load_that_is_told_of_too_late(void **state)
{
	(void)state;
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	struct jit_map *map = jits_add_map(&jits, NULL);
	add_code(&jits, map, "first", 10, 10);
	add(&jits, map, "100 20 as the map spells it\n", 12);
	const uint32_t before_next_load = jits_tag(&jits, map, 0x108, 15);
	add_code(&jits, map, "second", 20, 30);
	const uint32_t after_next_load = jits_tag(&jits, map, 0x108, 45);
	add_code(&jits, map, "third", 40, 50);
	assert_string_equal(name_of(&jits, before_next_load, 0x108), "first");
	assert_string_equal(name_of(&jits, after_next_load, 0x108), "");
	assert_string_equal(name_of(&jits, jits_tag(&jits, map, 0x108, 50), 0x108), "third");
}

static void test_lines_that_name_nothing(void **state)
{
	(void)state;
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	struct jit_map *map = jits_add_map(&jits, NULL);
	add(&jits, map, "100 20 kept\n200 0 empty\n300 10\nx y z\nffffffffffffff00 1000 top\n", 10);
	assert_string_equal(name_of(&jits, jits_tag(&jits, map, 0x11f, 20), 0x11f), "kept");
	static const uint64_t nameless[] = { 0, 0x120, 0x200, 0x300 };
	for (size_t i = 0; i < ARRAY_SIZE(nameless); i++)
		assert_null(jits_symbol(&jits, jits_tag(&jits, map, nameless[i], 20), nameless[i]));
}

static void test_runtimes(void **state)
{
	(void)state;
	static const struct {
		const char *path;
		enum runtime runtime;
	} cases[] = {
		{ "/usr/bin/node", RUNTIME_NODE },
		{ "/usr/lib/libnode.so.108", RUNTIME_NODE },
		{ "/jvm/server/libjvm.so", RUNTIME_JAVA },
		{ "/usr/bin/python3.12", RUNTIME_PYTHON },
		{ "/usr/lib/libpython3.13.so.1.0", RUNTIME_PYTHON },
		{ "/node/pythonic", RUNTIME_NONE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(runtime_of_path(cases[i].path), cases[i].runtime);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_replaced_code_has_no_name_while_in_doubt),
		cmocka_unit_test(test_a_list_takes_back_the_names_that_it_shows_were_in_doubt),
		cmocka_unit_test(test_a_load_that_is_told_of_too_late),
		cmocka_unit_test(test_lines_that_name_nothing),
		cmocka_unit_test(test_runtimes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
