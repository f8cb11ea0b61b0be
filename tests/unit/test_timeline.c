/* What a timeline keeps of a recording that is longer than its limit. */
#include "tests/unit/seeded.h"

#include "convert/profile/timeline.h"

#define LIMIT 16000
#define COUNT 200000
#define STEP 50001
#define STALL_AT 1234
#define STALL (152 * NS_PER_MS)

struct fixture {
	struct model model;
	struct profile profile;
	struct binary binary;
	struct event events[2];
	struct timeline *timeline;
};

static const uint32_t each_as_itself[] = { 0, 1 };

static void fixture_init(struct fixture *fixture)
{
	*fixture = (struct fixture){ .events = { { .index = 0 }, { .index = 1 } } };
	tasks_init(&fixture->model.tasks, NULL, NULL);
	table_init(&fixture->model.locations, 0);
	profile_init(&fixture->profile, &fixture->model,
		     (struct profile_needs){ .comm = true, .pid = true, .tid = true });
	fixture->timeline = timeline_create(&fixture->profile, LIMIT);
}

static void fixture_deinit(struct fixture *fixture)
{
	fixture->timeline->sink.destroy(&fixture->timeline->sink);
	profile_deinit(&fixture->profile);
	table_deinit(&fixture->model.locations);
	tasks_deinit(&fixture->model.tasks);
}

/* Event 0 is samples, and event 1 waits. Each has a thread of its own. */
static void take(struct fixture *fixture, uint32_t event, uint64_t end, uint64_t period,
		 uint64_t address)
{
	const struct record record = { 0 };
	const struct resolved sample = {
		.event = &fixture->events[event],
		.record = event ? NULL : &record,
		.sample = { .period = period },
		.elapsed = end - 1,
		.count = 1,
		.thread = tasks_thread(&fixture->model.tasks, 10, 10 + event),
		.location = { .binary = &fixture->binary, .offset = address },
	};
	fixture->timeline->sink.sample(&fixture->timeline->sink, &sample);
}

static void test_merging_keeps_each_sample_in_its_tick(void **state)
{
	(void)state;
	CLEANUP(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture);
	for (uint64_t i = 0; i < COUNT; i++) {
		take(&fixture, 0, i * STEP + 1, 7, i % 5);
		assert_true(fixture.timeline->entries.count <= LIMIT);
	}
	timeline_make_tracks(fixture.timeline, each_as_itself);
	const uint64_t tick = fixture.timeline->tick;
	assert_int_equal(tick, 10 * NS_PER_MS);
	uint64_t samples = 0, last = 0;
	VECTOR_FOR_EACH (entry, &fixture.timeline->entries) {
		assert_int_equal(entry->from % tick, 0);
		if (entry->from != last)
			assert_int_equal(samples, (entry->from + STEP - 1) / STEP);
		assert_int_equal(entry->period, 7 * entry->samples);
		samples += entry->samples;
		last = entry->from;
	}
	assert_int_equal(samples, COUNT);
}

static void test_a_long_wait_stays_itself_among_short_ones(void **state)
{
	(void)state;
	CLEANUP(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture);
	uint64_t now = 0, stall_from = 0;
	for (uint64_t i = 0; i < COUNT; i++) {
		const uint64_t length = i == STALL_AT ? STALL : STEP / 2;
		now += STEP + length;
		stall_from = i == STALL_AT ? now - length : stall_from;
		take(&fixture, 1, now, length, 0);
	}
	timeline_make_tracks(fixture.timeline, each_as_itself);
	assert_true(fixture.timeline->entries.count <= LIMIT);
	struct weight sum = { 0 };
	uint64_t last_end = 0, stalls = 0;
	VECTOR_FOR_EACH (entry, &fixture.timeline->entries) {
		assert_true(entry->from >= last_end);
		last_end = entry->to;
		stalls += entry->from == stall_from && entry->to == stall_from + STALL &&
			  entry->samples == 1;
		weight_add(&sum, (struct weight){ entry->samples, entry->period });
	}
	assert_int_equal(stalls, 1);
	assert_int_equal(sum.samples, COUNT);
	assert_int_equal(sum.period, (uint64_t)(COUNT - 1) * (STEP / 2) + STALL);
}

static void test_stacks_that_never_repeat_leave_a_time_axis(void **state)
{
	(void)state;
	CLEANUP(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture);
	for (uint64_t i = 0; i < COUNT; i++)
		take(&fixture, 0, i * STEP + 1, 1, i);
	timeline_make_tracks(fixture.timeline, each_as_itself);
	assert_int_equal(fixture.timeline->entries.count, COUNT);
	assert_true(fixture.timeline->tick <= (uint64_t)COUNT * STEP / TIMELINE_LEAST_TICKS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_merging_keeps_each_sample_in_its_tick),
		cmocka_unit_test(test_a_long_wait_stays_itself_among_short_ones),
		cmocka_unit_test(test_stacks_that_never_repeat_leave_a_time_axis),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
