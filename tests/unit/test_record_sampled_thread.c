/* When a thread's memory may be read for its samples, at delays that no live test can arrange. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sched.h>
#include <unistd.h>

#include "record/perf/sampled_thread.h"

#define SAMPLED_AT NS_PER_S
#define NOT_REAL_TIME UINT64_MAX
#define USER PERF_RECORD_MISC_USER
#define KERNEL PERF_RECORD_MISC_KERNEL

static uint64_t after(int64_t microseconds)
{
	return SAMPLED_AT + (uint64_t)microseconds * NS_PER_US;
}

static void add(struct sampled_thread *sampled, uint64_t time, uint16_t cpumode,
		struct reader_wake wake)
{
	sampled_thread_add(sampled, &(struct sample_id){ .time = time, .tid = (uint32_t)gettid() },
			   cpumode, wake);
}

static bool stopped(uint16_t cpumode, struct reader_wake wake, struct thread_switch last)
{
	struct sampled_thread sampled = { 0 };
	add(&sampled, SAMPLED_AT, cpumode, wake);
	return sampled_thread_stopped_at_once(&sampled, &last);
}

static struct thread_switch preempted(int64_t microseconds)
{
	return (struct thread_switch){ after(microseconds), after(-900), true, true };
}

static void test_an_ordinary_reader_must_preempt_at_once(void **state)
{
	(void)state;
	const struct reader_wake wake = { NOT_REAL_TIME, after(300) };
	assert_true(stopped(USER, wake, preempted(90)));
	assert_false(stopped(USER, wake, preempted(250)));
	assert_false(stopped(KERNEL, wake, preempted(250)));
	assert_false(stopped(USER, wake, preempted(-5)));
}

static void test_a_real_time_reader_waits_for_a_slow_kernel(void **state)
{
	(void)state;
	const struct reader_wake soon = { after(-900), after(300) };
	const struct reader_wake late = { after(-900), after(5000) };
	assert_true(stopped(USER, soon, preempted(250)));
	assert_true(stopped(KERNEL, late, preempted(4900)));
	assert_false(stopped(USER, late, preempted(250)));
	assert_false(stopped(USER, (struct reader_wake){ after(10), after(300) }, preempted(250)));
	/* It has run again, and then it has not even stopped again. */
	assert_false(
		stopped(USER, soon, (struct thread_switch){ after(250), after(150), true, true }));
	assert_false(stopped(USER, soon, (struct thread_switch){ after(250), after(-900), 0, 0 }));
}

static void test_only_samples_in_the_kernel_share_an_earlier_ones_read(void **state)
{
	(void)state;
	const struct reader_wake wake = { after(-900), after(700) };
	struct sampled_thread sampled = { 0 };
	add(&sampled, SAMPLED_AT, USER, wake);
	add(&sampled, after(200), KERNEL, wake);
	assert_int_equal(sampled.note.time, SAMPLED_AT - 1);
	assert_int_equal(sampled.note.other_time, after(200));
	add(&sampled, after(400), USER, wake);
	assert_int_equal(sampled.note.time, after(400) - 1);
	assert_int_equal(sampled_thread_deadline(&sampled, wake), after(800));
}

int main(void)
{
	/* This thread stands for an ordinary one, however the tests were started. */
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_ordinary_reader_must_preempt_at_once),
		cmocka_unit_test(test_a_real_time_reader_waits_for_a_slow_kernel),
		cmocka_unit_test(test_only_samples_in_the_kernel_share_an_earlier_ones_read),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
