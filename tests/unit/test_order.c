/* The order stage against a plain sort, with and without rounds, in memory and spilled. */
#include "convert/order/order.h"
#include "tests/unit/seeded.h"

#define RINGS 5

struct place {
	uint64_t time;
	uint64_t serial;
};

struct collector {
	struct stage stage;
	bool takes_unsorted;
	struct place latest;	 /* Of all records so far. */
	struct place last_other; /* Of those that are no sample. */
	uint64_t out_of_order;
	uint64_t count;
	uint64_t serial_sum;
	bool is_finished;
};

static bool comes_after(struct place a, struct place b)
{
	return a.time > b.time || (a.time == b.time && a.serial > b.serial);
}

static bool takes_unsorted(const struct stage *stage)
{
	return CONTAINER_OF(stage, struct collector, stage)->takes_unsorted;
}

static struct error *collect(struct stage *stage, const struct batch *batch)
{
	struct collector *collector = CONTAINER_OF(stage, struct collector, stage);
	for (size_t i = 0; i < batch->count; i++) {
		const struct record *record = &batch->records[i];
		struct cursor body = record_body(record_span(record));
		assert_int_equal(cursor_u64(&body), record->time);
		const uint64_t serial = cursor_u64(&body);
		assert_int_equal(record->event, serial % 3);
		const struct place place = { record->time, serial };
		const bool is_sample = record->type == PERF_RECORD_SAMPLE;
		assert_true(comes_after(place, is_sample && collector->takes_unsorted ?
						       collector->last_other :
						       collector->latest));
		if (comes_after(place, collector->latest))
			collector->latest = place;
		else
			collector->out_of_order++;
		if (!is_sample)
			collector->last_other = place;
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
		const uint16_t type =
			seeded_below(seed, 30) ? PERF_RECORD_SAMPLE : PERF_RECORD_COMM;
		const size_t start = record_begin(&chunk->bytes, type, 0);
		buffer_put_u64(&chunk->bytes, *clock);
		buffer_put_u64(&chunk->bytes, ++*serial);
		record_finish(&chunk->bytes, start);
		records[i] = (struct record){ chunk->bytes.data + start, *clock,
					      (uint32_t)(*serial % 3), type, SIZE };
	}
	assert_null(order->push(order, &(struct batch){ chunk, records, count, 0 }));
}

/* Returns how many records came after a later one. */
static uint64_t check_order(bool is_unsorted)
{
	uint64_t out_of_order = 0;
	static const struct {
		bool has_rounds;
		size_t memory_limit;
	} cases[] = { { true, MIB },
		      { true, 4 * KIB },
		      { false, 64 * MIB },
		      { false, 100 * KIB },
		      { false, 1 } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct collector collector = { .stage = { collect, finish, NULL, takes_unsorted },
					       .takes_unsorted = is_unsorted };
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
		out_of_order += collector.out_of_order;
	}
	return out_of_order;
}

static void test_order(void **state)
{
	(void)state;
	assert_int_equal(check_order(false), 0);
}

static void test_unsorted_samples_pass_no_other_record(void **state)
{
	(void)state;
	assert_true(check_order(true) > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_order),
		cmocka_unit_test(test_unsorted_samples_pass_no_other_record),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
