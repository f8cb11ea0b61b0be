/* The hash map, the range map, the task table and the sort, each against a naive model. */
#include "libutil/perf/tasks.h"
#include "libutil/radix_sort.h"
#include "tests/unit/seeded.h"

#define SPACE 512

static void test_table_agrees_with_an_array(void **state)
{
	(void)state;
	uint64_t seed = 1, naive[SPACE] = { 0 };
	CLEANUP(table_deinit) struct table table;
	table_init(&table, sizeof(uint64_t));
	for (uint64_t step = 1; step <= 20000; step++) {
		const uint64_t number = seeded_below(&seed, SPACE);
		const struct key key = key_pair(number % 7, number);
		if (seeded_below(&seed, 3)) {
			*(uint64_t *)table_ensure(&table, key) = naive[number] = step;
		} else {
			table_remove(&table, key);
			naive[number] = 0;
		}
		uint32_t count = 0;
		for (uint64_t i = 0; step % 100 == 0 && i < SPACE; i++) {
			const uint64_t *value = table_find(&table, key_pair(i % 7, i));
			assert_int_equal(value ? *value : 0, naive[i]);
			count += value != NULL;
		}
		if (step % 100 == 0)
			assert_int_equal(table.count, count);
	}
}

static void assert_map_is(struct range_map *map, const uint64_t *naive)
{
	for (uint64_t address = 0; address < SPACE; address++) {
		const struct range *range = range_map_find(map, address);
		assert_int_equal(range ? range->value : 0, naive[address]);
	}
	uint64_t end = 0;
	RANGE_MAP_FOR_EACH (range, map) {
		assert_true(range->start >= end && range->end > range->start);
		end = range->end;
	}
}

/* Copies stand for forks: a change to one address space never shows in another. */
static void test_address_spaces_agree_with_arrays(void **state)
{
	(void)state;
	enum { SPACES = 4 };
	static uint64_t naive[SPACES][SPACE];
	struct range_map maps[SPACES] = { 0 };
	uint64_t seed = 2;
	for (uint64_t step = 1; step <= 1500; step++) {
		const uint64_t which = seeded_below(&seed, SPACES),
			       other = seeded_below(&seed, SPACES);
		if (seeded_below(&seed, 10) == 0) {
			range_map_copy(&maps[which], &maps[other]);
			memmove(naive[which], naive[other], sizeof(naive[which]));
		} else {
			const uint64_t start = seeded_below(&seed, SPACE);
			const uint64_t length = seeded_below(&seed, step % 20 ? 12 : 200);
			const uint64_t end = MIN(start + length, SPACE);
			range_map_insert(&maps[which], (struct range){ start, end, NULL, step });
			for (uint64_t address = start; address < end; address++)
				naive[which][address] = step;
		}
		assert_map_is(&maps[which], naive[which]);
		assert_map_is(&maps[other], naive[other]);
	}
	for (size_t i = 0; i < SPACES; i++)
		range_map_clear(&maps[i]);
}

static bool maps_page(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	return range_map_find(&tasks_thread(tasks, pid, tid)->process->maps, 0x1000);
}

static void test_tasks_follow_fork_exec_and_pid_reuse(void **state)
{
	(void)state;
	CLEANUP(tasks_deinit) struct tasks tasks;
	tasks_init(&tasks, NULL, NULL);
	struct thread *shell = tasks_comm(&tasks, &(struct comm_record){ 10, 10, true, "sh" });
	range_map_insert(&shell->process->maps, (struct range){ 0x1000, 0x2000, NULL, 0 });

	assert_string_equal(
		tasks_fork(&tasks, &(struct task_record){ 11, 10, 11, 10, false })->comm, "sh");
	tasks_fork(&tasks, &(struct task_record){ 11, 11, 12, 11, false });
	tasks_exit(&tasks, &(struct task_record){ 11, 10, 11, 10, false });
	assert_true(maps_page(&tasks, 11, 12));

	/* The second thread calls exec, and takes over the first one's tid. */
	tasks_comm(&tasks, &(struct comm_record){ 11, 11, true, "a-name-that-is-too-long" });
	assert_false(maps_page(&tasks, 11, 11));
	assert_string_equal(tasks_thread(&tasks, 11, 11)->comm, "a-name-that-is-");
	assert_true(maps_page(&tasks, 10, 10));

	tasks_exit(&tasks, &(struct task_record){ 10, 1, 10, 1, false });
	tasks_fork(&tasks, &(struct task_record){ 10, 11, 10, 11, false });
	assert_false(maps_page(&tasks, 10, 10));
}

static void test_exited_tasks_do_not_pile_up(void **state)
{
	(void)state;
	CLEANUP(tasks_deinit) struct tasks tasks;
	tasks_init(&tasks, NULL, NULL);
	for (uint32_t pid = 2; pid < 3 * TASKS_EXITED_KEPT; pid++) {
		const struct task_record task = { pid, 1, pid, 1, false };
		tasks_fork(&tasks, &task);
		tasks_exit(&tasks, &task);
		assert_non_null(tasks_find_thread(&tasks, pid));
	}
	assert_int_equal(tasks.threads.count, TASKS_EXITED_KEPT);
	assert_int_equal(tasks.processes.count, TASKS_EXITED_KEPT);
}

struct numbered {
	uint64_t number;
	uint64_t place;
};

static int by_number_and_place(const void *left, const void *right)
{
	const struct numbered *a = left, *b = right;
	return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->place, b->place);
}

static void test_the_radix_sort_is_a_stable_qsort(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (size_t count = 0; count < SPACE; count++) {
		/* Few bits vary, so that numbers tie and passes are left out. */
		uint64_t mask = 0;
		for (size_t bit = 0; bit < count % 12; bit++)
			mask |= UINT64_C(1) << seeded_below(&seed, 64);
		struct numbered sorted[SPACE], expected[SPACE];
		for (size_t i = 0; i < count; i++)
			sorted[i] = expected[i] = (struct numbered){ seeded_next(&seed) & mask, i };
		radix_sort(sorted, count, sizeof(*sorted));
		sort_items(expected, count, sizeof(*expected), by_number_and_place);
		assert_memory_equal(sorted, expected, count * sizeof(*sorted));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_table_agrees_with_an_array),
		cmocka_unit_test(test_address_spaces_agree_with_arrays),
		cmocka_unit_test(test_tasks_follow_fork_exec_and_pid_reuse),
		cmocka_unit_test(test_exited_tasks_do_not_pile_up),
		cmocka_unit_test(test_the_radix_sort_is_a_stable_qsort),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
