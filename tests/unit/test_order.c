/* The order stage against a plain sort, with and without rounds, in memory and spilled. */
#include "convert/order/order.h"
#include "tests/unit/seeded.h"

#define RINGS 5

struct collector {
	struct stage stage;
	uint64_t last_time;
	uint64_t last_serial;
	uint64_t count;
	uint64_t serial_sum;
	bool is_finished;
};

static struct error *collect(struct stage *stage, const struct batch *batch)
{
	struct collector *collector = CONTAINER_OF(stage, struct collector, stage);
	for (size_t i = 0; i < batch->count; i++) {
		const struct record *record = &batch->records[i];
		struct cursor body = record_body(record_span(record));
		assert_int_equal(cursor_u64(&body), record->time);
		const uint64_t serial = cursor_u64(&body);
		assert_int_equal(record->event, serial % 3);
		assert_true(
			record->time > collector->last_time ||
			(record->time == collector->last_time && serial > collector->last_serial));
		collector->last_time = record->time;
		collector->last_serial = serial;
		collector->serial_sum += serial;
		collector->count++;
	}
	return NULL;
}

static struct error *finish(struct stage *stage)
{
	CONTAINER_OF(stage, struct collector, stage)->is_finished = true;
	return NULL;
}

/* Pushes what one ring gave in one pass. */
static void push_run(struct stage *order, uint64_t *seed, uint64_t *clock, uint64_t *serial)
{
	enum { MOST = 40, SIZE = 24 };
	struct record records[MOST];
	CLEANUP(chunk_releasep) struct chunk *chunk = chunk_create();
	const size_t count = (size_t)seeded_below(seed, MOST);
	buffer_reserve(&chunk->bytes, count * SIZE);
	for (size_t i = 0; i < count; i++) {
		*clock += seeded_below(seed, 4);
		const size_t start = record_begin(&chunk->bytes, PERF_RECORD_SAMPLE, 0);
		buffer_put_u64(&chunk->bytes, *clock);
		buffer_put_u64(&chunk->bytes, ++*serial);
		record_finish(&chunk->bytes, start);
		records[i] = (struct record){ chunk->bytes.data + start, *clock,
					      (uint32_t)(*serial % 3), PERF_RECORD_SAMPLE, SIZE };
	}
	assert_null(order->push(order, &(struct batch){ chunk, records, count, 0 }));
}

static void test_order(void **state)
{
	(void)state;
	static const struct {
		bool has_rounds;
		size_t memory_limit;
	} cases[] = { { true, MIB },
		      { true, 4 * KIB },
		      { false, 64 * MIB },
		      { false, 100 * KIB },
		      { false, 1 } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct collector collector = { .stage = { collect, finish, NULL } };
		CLEANUP(order_destroyp) struct stage *order =
			order_create(&collector.stage, cases[i].memory_limit);
		uint64_t seed = i, serial = 0, clocks[RINGS] = { 1, 1, 1, 1, 1 };
		for (int pass = 0; pass < 200; pass++) {
			uint64_t slowest = UINT64_MAX;
			for (size_t ring = 0; ring < RINGS; ring++) {
				push_run(order, &seed, &clocks[ring], &serial);
				slowest = MIN(slowest, clocks[ring]);
			}
			if (cases[i].has_rounds)
				assert_null(order->push(
					order, &(struct batch){ .complete_before = slowest }));
		}
		/* Rounds let most records through early; without them, none may pass. */
		assert_true(cases[i].has_rounds ? collector.count > serial / 2 :
						  collector.count == 0);
		assert_null(order->finish(order));
		assert_true(collector.is_finished);
		assert_int_equal(collector.count, serial);
		assert_int_equal(collector.serial_sum, serial * (serial + 1) / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_order) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
