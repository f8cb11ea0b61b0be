/* When a thread's memory may be read for its samples, at delays that no live test can arrange. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/os/registers.h"
#include "record/perf/sampled_thread.h"

#define SAMPLED_AT NS_PER_S
#define NOT_REAL_TIME UINT64_MAX
#define SAMPLED_IP 0x401000
#define USER PERF_RECORD_MISC_USER
#define KERNEL PERF_RECORD_MISC_KERNEL

static uint64_t after(int64_t microseconds)
{
	return SAMPLED_AT + (uint64_t)microseconds * NS_PER_US;
}

static void add(struct sampled_thread *sampled, uint64_t time, uint16_t cpumode,
		struct reader_wake wake)
{
	const struct sample sample = { { .time = time, .tid = (uint32_t)gettid() },
				       .ip = SAMPLED_IP };
	sampled_thread_add(sampled, &sample, cpumode, wake);
}

static bool stopped(uint16_t cpumode, struct reader_wake wake, struct thread_switch last)
{
	struct sampled_thread sampled = { 0 };
	add(&sampled, SAMPLED_AT, cpumode, wake);
	return sampled_thread_stopped_at_once(&sampled, &last);
}

static struct thread_switch preempted(int64_t microseconds)
{
	return (struct thread_switch){ after(microseconds), after(-900), true, true, SAMPLED_IP };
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
}

static void test_any_sign_that_it_ran_on_counts(void **state)
{
	(void)state;
	const struct reader_wake wake = { after(-900), after(300) };
	struct thread_switch elsewhere = preempted(250), blocked = preempted(250);
	struct thread_switch again = preempted(90), running = preempted(90);
	elsewhere.user_ip++;
	blocked.is_preemption = false;
	again.time_before = after(40);
	running.is_out = false;
	assert_false(stopped(USER, wake, elsewhere));
	assert_false(stopped(USER, wake, blocked));
	assert_true(stopped(KERNEL, wake, blocked));
	assert_false(stopped(KERNEL, wake, again));
	assert_false(stopped(KERNEL, wake, running));
}

static void test_only_samples_in_the_kernel_share_a_read(void **state)
{
	(void)state;
	const struct reader_wake wake = { after(-900), after(700) };
	struct sampled_thread sampled = { 0 };
	add(&sampled, SAMPLED_AT, KERNEL, wake);
	add(&sampled, after(200), KERNEL, wake);
	assert_int_equal(sampled.note.time, SAMPLED_AT - 1);
	assert_int_equal(sampled.note.other_time, after(200));
	assert_int_equal(sampled_thread_deadline(&sampled, wake), after(800));
	add(&sampled, after(400), USER, wake);
	assert_int_equal(sampled.note.time, after(400) - 1);
	assert_int_equal(sampled_thread_deadline(&sampled, wake), after(500) - 1);
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(attr) };
	const long fd = syscall(SYS_perf_event_open, &attr, 0L, -1L, -1L, 0L);
	return fd >= 0 && close((int)fd) == 0;
}

/* The sanitizers would add calls to its loop. */
static __attribute__((noinline, noreturn, no_sanitize("address", "thread", "undefined"))) void
spin(volatile int *has_run)
{
	for (;;)
		*has_run = 1;
}

static void test_the_kernel_says_where_a_thread_stopped(void **state)
{
	(void)state;
	if (!USER_REGISTERS || !may_sample_kernel())
		skip();
	volatile int *has_run =
		mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		spin(has_run);
	}
	const struct perf_kernel kernel = perf_kernel_real(NULL);
	struct last_switches switches;
	last_switches_init(&switches, &kernel, true);
	last_switches_follow(&switches, (uint32_t)child);
	/* Enough for the ring to wrap. */
	for (int turn = 0; turn < 100; turn++) {
		for (*has_run = 0; !*has_run;)
			usleep(100);
		kill(child, SIGSTOP);
		waitpid(child, NULL, WUNTRACED);
		struct thread_switch last;
		while (!last_switches_get(&switches, (uint32_t)child, &last) || !last.is_out)
			usleep(100);
		assert_in_range(last.user_ip - (uintptr_t)spin, 0, 64);
		assert_true(last.time_before < last.time);
		kill(child, SIGCONT);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	last_switches_deinit(&switches);
}

int main(void)
{
	/* This thread stands for an ordinary one, however the tests were started. */
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_ordinary_reader_must_preempt_at_once),
		cmocka_unit_test(test_a_real_time_reader_waits_for_a_slow_kernel),
		cmocka_unit_test(test_any_sign_that_it_ran_on_counts),
		cmocka_unit_test(test_only_samples_in_the_kernel_share_a_read),
		cmocka_unit_test(test_the_kernel_says_where_a_thread_stopped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
