/* Values as people type them, and names as they are shown. */
#include "libutil/parse.h"
#include "libutil/text.h"
#include "tests/unit/seeded.h"

#define REFUSED UINT64_MAX

static void test_numbers_times_and_sizes(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		uint64_t number, ns, bytes;
	} cases[] = {
		{ " 010\r\n", 10, 10 * NS_PER_S, 10 },
		{ "0X1f", 31, 31 * NS_PER_S, 31 },
		{ "1.5 MS", REFUSED, 1500000, REFUSED },
		{ "2m", REFUSED, 120 * NS_PER_S, 2 * MIB },
		{ "512KiB", REFUSED, REFUSED, 512 * KIB },
		{ "1001", REFUSED, 1001 * NS_PER_S, 1001 },
		{ "-1", REFUSED, REFUSED, REFUSED },
		{ "1,5", REFUSED, REFUSED, REFUSED },
		{ "1e99", REFUSED, REFUSED, REFUSED },
		{ "", REFUSED, REFUSED, REFUSED },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t value = 0;
		const char *text = cases[i].text;
		assert_int_equal(succeeded(parse_number(text, 1000, &value)) ? value : REFUSED,
				 cases[i].number);
		assert_int_equal(succeeded(parse_duration(text, &value)) ? value : REFUSED,
				 cases[i].ns);
		assert_int_equal(succeeded(parse_size(text, &value, NULL)) ? value : REFUSED,
				 cases[i].bytes);
	}
}

static void test_lists(void **state)
{
	(void)state;
	CLEANUP(number_list_deinit) struct number_list list = { 0 };
	assert_null(number_list_parse(&list, "1-3, 8\n10,", 99));
	for (uint32_t number = 0; number < 12; number++)
		assert_int_equal(number_list_has(&list, number), 0x50e >> number & 1);
	static const char *const refused[] = { "", "3-1", "100", "1-", "a" };
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(succeeded(number_list_parse(&list, refused[i], 99)));
}

static void test_names_stay_text(void **state)
{
	(void)state;
	static const struct {
		const char *bytes, *printable, *json;
	} cases[] = {
		{ "a\"b\\", "a\"b\\", "\"a\\\"b\\\\\"" },
		{ "\033[2J\n", "\\x1b[2J\\x0a", "\"\\u001b[2J\\u000a\"" },
		{ "\xff\xc3", "\\xff\\xc3", "\"\\\\xff\\\\xc3\"" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\\\xed\\\\xa0\\\\x80\"" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *printable = text_printable(cases[i].bytes);
		CLEANUP(buffer_deinit) struct buffer json = { 0 };
		text_put_json(&json, cases[i].bytes);
		assert_string_equal(printable, cases[i].printable);
		assert_string_equal(buffer_text(&json), cases[i].json);
	}
}

static void test_quantities(void **state)
{
	(void)state;
	assert_string_equal(text_count(1234567).text, "1,234,567");
	assert_string_equal(text_duration(999500).text, "1.00 ms");
	assert_string_equal(text_size(52600).text, "52.6 kB");
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	text_put_shortened(&text, "abcdefghijklmnop", 9);
	assert_string_equal(buffer_text(&text), "abc...nop");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_numbers_times_and_sizes),
		cmocka_unit_test(test_lists),
		cmocka_unit_test(test_names_stay_text),
		cmocka_unit_test(test_quantities),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
