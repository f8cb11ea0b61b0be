/* Counting by region must give what one table of all locations would, and in order. */
#include "convert/profile/address_counts.h"
#include "tests/unit/seeded.h"

struct world {
	struct model model;
	struct binary binaries[3];
	struct address_counts counts;
	struct table expected; /* struct weight, by location. */
	struct key last;
	size_t visits;
};

static void world_init(struct world *world)
{
	*world = (struct world){ 0 };
	for (uint32_t i = 0; i < ARRAY_SIZE(world->binaries); i++) {
		world->binaries[i].index = i;
		VECTOR_PUSH(&world->model.binaries.list, &world->binaries[i]);
	}
	address_counts_init(&world->counts);
	table_init(&world->expected, sizeof(struct weight));
}

static void world_deinit(struct world *world)
{
	VECTOR_FREE(&world->model.binaries.list);
	address_counts_deinit(&world->counts);
	table_deinit(&world->expected);
}

static void add(struct world *world, struct location location, uint64_t period)
{
	const struct weight weight = { 1, period };
	assert_true(address_counts_takes(weight));
	address_counts_add(&world->counts, location, period);
	weight_add(table_ensure(&world->expected, location_key(location)), weight);
}

static void check_visit(void *context, struct location location, struct weight weight)
{
	struct world *world = context;
	const struct key key = location_key(location), last = world->last;
	const struct weight *expected = table_find(&world->expected, key);
	assert_non_null(expected);
	assert_memory_equal(&weight, expected, sizeof(weight));
	if (world->visits++)
		assert_true(key.high != last.high ? key.high > last.high : key.low > last.low);
	world->last = key;
}

static void check_and_empty(struct world *world)
{
	world->visits = 0;
	address_counts_drain(&world->counts, &world->model, check_visit, world);
	assert_int_equal(world->visits, world->expected.count);
	table_clear(&world->expected);
}

/* Regions share offsets, and some share a place among the recent ones. */
static struct location some_location(struct world *world, uint64_t *seed, uint64_t spread)
{
	static const uint64_t starts[] = { 0, REGION_MASK - 5,
					   (uint64_t)RECENT_REGIONS << REGION_BITS,
					   UINT64_MAX - 20 };
	struct location location = { .jit_tag = !seeded_below(seed, 8) };
	location.binary = &world->binaries[seeded_below(seed, ARRAY_SIZE(world->binaries))];
	location.offset = starts[seeded_below(seed, ARRAY_SIZE(starts))];
	location.offset += seeded_below(seed, spread);
	return location;
}

static void test_it_agrees_with_one_table(void **state)
{
	(void)state;
	CLEANUP(world_deinit) struct world world;
	world_init(&world);
	for (uint64_t spread = 1, seed = 1; spread < UINT64_C(1) << 32; spread *= 8) {
		for (size_t i = 0; i < 20000; i++) {
			const struct location location = some_location(&world, &seed, spread);
			add(&world, location, seeded_below(&seed, 1000));
		}
		check_and_empty(&world);
	}
	check_and_empty(&world);
}

static void test_a_full_region_and_periods_that_overflow(void **state)
{
	(void)state;
	CLEANUP(world_deinit) struct world world;
	world_init(&world);
	const uint64_t largest = UINT64_MAX >> REGION_BITS;
	assert_false(address_counts_takes((struct weight){ 1, largest + 1 }));
	assert_false(address_counts_takes((struct weight){ 2, 1 }));
	for (uint64_t i = 0; i < 3 * (REGION_MASK + 1); i++) {
		add(&world, (struct location){ world.binaries, ~i & REGION_MASK, 0 }, i);
		add(&world, (struct location){ world.binaries + 1, 7, 0 }, largest);
	}
	check_and_empty(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_it_agrees_with_one_table),
		cmocka_unit_test(test_a_full_region_and_periods_that_overflow),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
