/* Attrs and records from machines of both byte orders, so that each is foreign on some host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <endian.h>

#include "convert/input/swap.h"

#define IS_BIG_HOST (BYTE_ORDER == BIG_ENDIAN)

/* Appends an integer as a machine of the other order stores it. */
static void put(struct buffer *out, size_t width, uint64_t value)
{
	for (size_t i = 0; i < width; i++)
		buffer_put_u8(out, (uint8_t)(value >> 8 * (IS_BIG_HOST ? i : width - 1 - i)));
}

static void put_header(struct buffer *out, uint32_t type, uint16_t misc, uint16_t size)
{
	put(out, 4, type);
	put(out, 2, misc);
	put(out, 2, size);
}

static void test_attr(void **state)
{
	(void)state;
	/* disabled, exclude_kernel, precise_ip 1 and sample_id_all, as each compiler packs them. */
	static const uint8_t flags[2][8] = { { 0x21, 0x80, 0x04 }, { 0x84, 0x00, 0xa0 } };
	for (int is_big = 0; is_big < 2; is_big++) {
		uint8_t bytes[144] = { 0 };
		bytes[is_big ? 3 : 0] = PERF_TYPE_RAW;
		bytes[is_big ? 15 : 8] = 0x3c;
		memcpy(bytes + 40, flags[is_big], sizeof(flags[0]));
		bytes[is_big ? 109 : 108] = 127;
		struct perf_event_attr attr;
		swap_read_attr((struct span){ bytes, sizeof(bytes) }, is_big != IS_BIG_HOST, &attr);
		assert_int_equal(attr.type, PERF_TYPE_RAW);
		assert_int_equal(attr.config, 0x3c);
		assert_true(attr.disabled && attr.exclude_kernel && attr.sample_id_all);
		assert_false(attr.inherit || attr.exclude_user || attr.mmap_data);
		assert_int_equal(attr.precise_ip, 1);
		assert_int_equal(attr.sample_max_stack, 127);

		swap_forget_new_flags(&attr);
		assert_true(attr.disabled && attr.sample_id_all);
		swap_read_attr((struct span){ bytes, 64 }, is_big != IS_BIG_HOST, &attr);
		assert_int_equal(attr.sample_max_stack, 0);
	}
}

static void put_records(struct buffer *out)
{
	put_header(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 48);
	put(out, 4, 7);
	put(out, 4, 8);
	put(out, 8, 1234);
	put(out, 8, 8);
	buffer_put_text(out, "a stack.");
	put(out, 8, 7);

	put_header(out, PERF_RECORD_COMM, 0, 40);
	put(out, 4, 7);
	put(out, 4, 8);
	buffer_put_string(out, "program");
	put(out, 4, 7);
	put(out, 4, 8);
	put(out, 8, 1235);

	put_header(out, NOTE_JIT_LINES, 8, 80);
	for (uint64_t word = 1; word <= 8; word++)
		put(out, 8, word);
	buffer_put_text(out, "10 20 f\n");

	put_header(out, RECORD_FINISHED_ROUND, 0, 8);
}

static void test_records(void **state)
{
	(void)state;
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER,
		.sample_id_all = 1,
	};
	CLEANUP(event_table_deinit) struct event_table events;
	event_table_init(&events);
	struct event *event = NULL;
	assert_true(succeeded(event_table_add(&events, &attr, &event)));
	const struct sample_layout *layout = &events.list.items[0]->layout;
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	put_records(&bytes);
	assert_int_equal(swap_kernel_records(&events, bytes.data, 87), 48);
	assert_int_equal(swap_kernel_records(&events, bytes.data + 48, bytes.size - 48), 40);
	assert_int_equal(swap_records(&events, bytes.data + 88, bytes.size - 88), 80);

	struct sample sample = { 0 };
	struct sample_tail tail;
	assert_true(sample_parse(layout, (struct span){ bytes.data, 48 }, &sample));
	assert_true(sample_parse_tail(layout, (struct span){ bytes.data, 48 }, false, &tail));
	assert_int_equal(sample.where.pid, 7);
	assert_int_equal(sample.where.tid, 8);
	assert_int_equal(sample.where.time, 1234);
	assert_int_equal(tail.stack.size, 7);
	assert_memory_equal(tail.stack.data, "a stack", 7);

	struct comm_record comm;
	struct sample_id where;
	assert_true(comm_record_parse((struct span){ bytes.data + 48, 40 }, &comm));
	assert_true(sample_id_parse(layout, (struct span){ bytes.data + 48, 40 }, &where));
	assert_string_equal(comm.name, "program");
	assert_int_equal(comm.tid, 8);
	assert_int_equal(where.pid, 7);
	assert_int_equal(where.time, 1235);

	struct note_record note;
	assert_true(note_record_parse((struct span){ bytes.data + 88, 80 }, &note));
	assert_int_equal(note.ip, 7);
	assert_memory_equal(note.bytes.data, "10 20 f\n", 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_attr),
					    cmocka_unit_test(test_records) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
