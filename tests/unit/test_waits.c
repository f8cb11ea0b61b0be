/* What the converter holds for each thread of an --off-cpu recording. */
#include "tests/unit/seeded.h"

#include "convert/profile/waits.h"

static void test_a_stack_after_an_exit_is_not_kept(void **state)
{
	(void)state;
	struct model model = { 0 };
	tasks_init(&model.tasks, NULL, NULL);
	CLEANUP(waits_deinit) struct waits waits;
	waits_init(&waits, &model, NULL, NULL, NULL);
	tasks_thread(&model.tasks, 10, 10);
	tasks_thread(&model.tasks, 11, 11);
	tasks_exit(&model.tasks, &(struct task_record){ .pid = 11, .tid = 11 });
	stack_push(waits_next_stack(&waits, 10, 1), 0, 0, 0);
	stack_push(waits_next_stack(&waits, 11, 1), 0, 0, 0);
	assert_int_equal(waits.threads.count, 1);
	tasks_deinit(&model.tasks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_stack_after_an_exit_is_not_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
