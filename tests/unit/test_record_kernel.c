/* What a live test cannot arrange: other kernels and CPUs, and a signal at a chosen moment. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libutil/os/log.h"
#include "libutil/perf/kernel_mappings.h"
#include "record/options.h"
#include "record/perf/counters.h"
#include "record/target/command.h"
#include "tests/unit/fake_tree.h"

#define PMUS "sys/bus/event_source/devices/"
#define SETTING "proc/sys/kernel/perf_event_"
#define TARGET_PID 4242
#define ENABLED 1000000

struct opened {
	struct perf_event_attr attr;
	int cpu;
	int fd;
	int group_fd;
	bool has_ring;
};

/* The fake's functions have no context to pass this in. */
static struct world {
	char *top;
	char *proc;
	char *sys;
	int (*refuse)(const struct perf_event_attr *attr, pid_t pid, int cpu);
	uint64_t running; /* What each counter says of itself. */
	uint64_t last_id;
	VECTOR(struct opened) opened; /* On the target. */
	struct system system;
	struct perf_kernel kernel;
	struct options options;
	struct event_setup setup;
	struct rings rings;
	struct counters counters;
	struct error *err;
} world;

static int fake_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
		     unsigned long flags)
{
	(void)flags;
	errno = world.refuse ? world.refuse(attr, pid, cpu) : 0;
	if (errno)
		return -1;
	const int fd = memfd_create("counter", MFD_CLOEXEC);
	const uint64_t values[] = { 0, ENABLED, world.running, 0 };
	assert_int_equal(pwrite(fd, values, sizeof(values), 0), sizeof(values));
	if (pid == TARGET_PID)
		VECTOR_PUSH(&world.opened, (struct opened){ *attr, cpu, fd, group_fd, false });
	return fd;
}

static int fake_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	VECTOR_FOR_EACH (opened, &world.opened)
		opened->has_ring |= opened->fd == fd && request == PERF_EVENT_IOC_SET_OUTPUT;
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = ++world.last_id;
	return 0;
}

static void put(const char *name, const char *text)
{
	fake_tree_write(world.top, name, text);
}

static int set_up(void **state)
{
	(void)state;
	world = (struct world){ .top = fake_tree_create() };
	world.system = (struct system){ .proc = world.proc = must_format("%s/proc", world.top),
					.sys = world.sys = must_format("%s/sys", world.top) };
	world.kernel = (struct perf_kernel){ &world.system, fake_open, fake_ioctl };
	put("sys/devices/system/cpu/online", "0,2-3,7\n");
	put(PMUS "software/type", "1\n");
	put(SETTING "paranoid", "2\n");
	return 0;
}

static void end_run(void)
{
	counters_deinit(&world.counters);
	rings_deinit(&world.rings);
	event_setup_deinit(&world.setup);
	options_deinit(&world.options);
	system_deinit(&world.system);
	error_destroy(TAKE(world.err));
	VECTOR_FREE(&world.opened);
	world.counters = (struct counters){ 0 };
	world.rings = (struct rings){ 0 };
	world.setup = (struct event_setup){ 0 };
	world.options = (struct options){ 0 };
}

static int tear_down(void **state)
{
	(void)state;
	end_run();
	free(world.proc);
	free(world.sys);
	return fake_tree_destroy(world.top);
}

static struct error *open_all(int count, char **words)
{
	TRY(options_parse(&world.options, count, words));
	TRY(system_list_cpus(&world.system));
	TRY(event_setup_init(&world.setup, &world.kernel, &world.options.sampling));
	TRY(rings_init(&world.rings, &world.setup));
	TRY(event_setup_list_events(&world.setup));
	counters_init(&world.counters, &world.setup, &world.rings);
	return counters_open(&world.counters, (struct counter_target){ .id = TARGET_PID },
			     COUNT_ALL);
}

/* Returns the refusal's message, or "". */
static const char *run(const char *arguments)
{
	end_run();
	CLEANUP(freep) char *line = must_format("kprof-record %s command", arguments);
	char *words[16] = { NULL };
	int count = 0;
	for (char *rest = line; rest;)
		words[count++] = strsep(&rest, " ");
	world.err = open_all(count, words);
	return world.err ? world.err->message : "";
}

static void assert_refused(const char *arguments, const char *cause, const char *remedy)
{
	if (!strstr(run(arguments), cause) || !strstr(world.err->advice, remedy))
		fail_msg("%s: got '%s'", arguments, world.err ? world.err->message : "no refusal");
}

/* Each counter on the target as CPU:CONFIG; the sideband is CPU:side, and + marks a member. */
static void assert_opened(const char *expected)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	VECTOR_FOR_EACH (counter, &world.opened) {
		const bool is_member = counter->group_fd >= 0;
		buffer_printf(&text, "%s%d:", is_member ? "+" : text.size ? " " : "", counter->cpu);
		if (counter->attr.mmap2)
			buffer_put_text(&text, "side");
		else
			buffer_printf(&text, "%" PRIx64, (uint64_t)counter->attr.config);
		assert_int_equal(counter->attr.disabled, !is_member && !counter->attr.mmap2);
		assert_true(!is_member || counter->group_fd == counter[-1].fd);
	}
	assert_string_equal(buffer_text(&text), expected);
}

static const struct event *first_event(void)
{
	assert_true(world.setup.events.list.count > 0);
	return world.setup.events.list.items[0];
}

static void add_pmu(void)
{
	put(PMUS "cpu/type", "4\n");
}

static void test_sparse_cpus(void **state)
{
	(void)state;
	assert_string_equal(run("-e page-faults"), "");
	assert_opened("0:side 2:side 3:side 7:side 0:2 2:2 3:2 7:2");
	assert_int_equal(first_event()->ids.count, 8);
	assert_string_equal(run("-C 1-2,7 -e {page-faults,cpu-clock}"), "");
	assert_opened("0:side 2:side 3:side 7:side 2:2+2:0 7:2+7:0");
	assert_refused("-C 4-6", "CPU 4 is offline", "0,2-3,7");
}

static int cpu_2_is_gone_and_3_is_odd(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	return cpu == 2 ? ENODEV : cpu == 3 && attr->type == PERF_TYPE_HARDWARE ? ENOENT : 0;
}

static void test_cpus_that_refuse(void **state)
{
	(void)state;
	add_pmu();
	world.refuse = cpu_2_is_gone_and_3_is_odd;
	assert_string_equal(run("-e {instructions,page-faults}"), "");
	assert_opened("0:side 3:side 7:side 0:1+0:2 3:2 7:1+7:2");
	assert_refused("-C 3 -e instructions", "does not support instructions", "--list-events");
}

static void test_hybrid_cpu_has_one_event(void **state)
{
	(void)state;
	put(PMUS "cpu_core/type", "4\n");
	put(PMUS "cpu_core/cpus", "0-2\n");
	put(PMUS "cpu_atom/type", "10\n");
	put(PMUS "cpu_atom/cpus", "3-7\n");
	assert_string_equal(run("-F 99"), "");
	assert_opened(
		"0:side 2:side 3:side 7:side 0:400000000 2:400000000 3:a00000000 7:a00000000");
	assert_int_equal(world.setup.events.list.count, 1);
	assert_string_equal(first_event()->name, "cycles");
	assert_string_equal(run("-a"), "");
	assert_false(first_event()->attr.sample_type & PERF_SAMPLE_IDENTIFIER);
}

static int as_big_little_before_6_6(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	return attr->config >> PERF_PMU_TYPE_SHIFT ? ENOENT : 0;
}

static void test_cores_whose_kernel_takes_no_pmu_type(void **state)
{
	(void)state;
	put(PMUS "armv8_cortex_a53/type", "8\n");
	put(PMUS "armv8_cortex_a53/cpus", "0-2\n");
	put(PMUS "armv8_cortex_a72/type", "9\n");
	put(PMUS "armv8_cortex_a72/cpus", "3-7\n");
	world.refuse = as_big_little_before_6_6;
	assert_string_equal(run("-F 99 -e instructions"), "");
	assert_opened("0:side 2:side 3:side 7:side 0:1 2:1 3:1 7:1");
}

static int as_linux_4_4(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	const bool is_newer = attr->sample_max_stack || attr->ksymbol || attr->inherit_thread;
	return is_newer || (attr->read_format & READ_FORMAT_LOST) ? EINVAL : 0;
}

static int as_linux_5_15(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	return attr->read_format & READ_FORMAT_LOST ? EINVAL : 0;
}

static void test_old_kernels_lose_only_what_they_lack(void **state)
{
	(void)state;
	world.refuse = as_linux_5_15;
	assert_string_equal(run("-i --call-graph fp"), "");
	assert_int_equal(world.setup.features, HAS_ALL & ~HAS_LOST_COUNT);
	assert_true(first_event()->attr.inherit_thread);
	world.refuse = as_linux_4_4;
	assert_string_equal(run("-i --call-graph fp"), "");
	assert_false(first_event()->attr.inherit);
	assert_int_equal(first_event()->attr.sample_max_stack, PERF_MAX_STACK_DEPTH);
}

static int fussy_pmu(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	if (attr->type != PERF_TYPE_HARDWARE)
		return 0;
	if (attr->config == PERF_COUNT_HW_CPU_CYCLES)
		return EBUSY;
	if (attr->config == PERF_COUNT_HW_CACHE_MISSES)
		return attr->sample_period ? EOPNOTSUPP : 0;
	return attr->precise_ip > 1 || attr->branch_sample_type ? EOPNOTSUPP : 0;
}

static void test_what_a_pmu_refuses(void **state)
{
	(void)state;
	world.refuse = fussy_pmu;
	assert_refused("-e cache-misses", "this machine has no PMU", "-e cpu-clock");
	add_pmu();
	assert_refused("-e cycles", "the PMU is busy", "stop the other profiler");
	assert_refused("-e cache-misses", "counted here, but not sampled", "-e cpu-clock");
	assert_refused("-e instructions:pp", "so precisely", ":P");
	assert_refused("-b -e instructions", "no branch stacks", "LBR");
	assert_string_equal(run("-e instructions:P"), "");
	assert_int_equal(first_event()->attr.precise_ip, 1);
	assert_string_equal(run("-F 99"), "");
	assert_string_equal(first_event()->name, "cpu-clock");
}

static int refuse_with_eacces(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)attr;
	(void)pid;
	(void)cpu;
	return EACCES;
}

static void test_denials(void **state)
{
	(void)state;
	world.refuse = refuse_with_eacces;
	assert_refused("-F 99", "though kernel.perf_event_paranoid allows it", "SELinux");
	put(SETTING "paranoid", "3\n");
	assert_refused("-F 99", "profiling is not allowed: kernel.perf_event_paranoid is 3",
		       "kernel.perf_event_paranoid=2");
	assert_refused("-a", "paranoid is 3", "CAP_SYS_ADMIN");
	put(SETTING "paranoid", "4\n");
	put("proc/self/uid_map", "         0     100000      65536\n");
	assert_refused("-a", "paranoid is 4", "capabilities in a user namespace do not count");
}

static int user_host_only(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	if (!attr->exclude_kernel)
		return EACCES;
	return attr->type == PERF_TYPE_SOFTWARE || attr->exclude_guest ? 0 : EINVAL;
}

static void test_no_remedy_that_would_not_help(void **state)
{
	(void)state;
	world.refuse = user_host_only;
	assert_refused("-e cycles:k", "has no PMU", "-e cpu-clock");
	add_pmu();
	assert_refused("-e cycles:k", "sampling the kernel", "CAP_PERFMON");
	assert_string_equal(run("-e cycles"), "");
	assert_refused("-e cycles:G", "does not support cycles:G", "--list-events");
}

static int refuse_breakpoints(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)pid;
	(void)cpu;
	return attr->type != PERF_TYPE_BREAKPOINT ? 0 : attr->exclude_kernel ? EINVAL : EPERM;
}

static void test_refused_breakpoints(void **state)
{
	(void)state;
	world.refuse = refuse_breakpoints;
	assert_refused("-e mem:0x1001", "cannot watch", "multiple of the length");
	assert_refused("-e mem:0xffffffff81000000", "address of the kernel", "CAP_SYS_ADMIN");
}

static void test_branch_attrs(void **state)
{
	(void)state;
	add_pmu();
	put("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu pebs btsx\n");
	assert_refused("--branch-trace", "no branch trace store", "Intel");
	put("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu pebs bts rep_good\n");
	assert_string_equal(run("--branch-trace"), "");
	const struct perf_event_attr *attr = &world.opened.items[world.opened.count - 1].attr;
	assert_int_equal(attr->type, PERF_TYPE_HARDWARE);
	assert_int_equal(attr->config, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	assert_true(!attr->freq && attr->sample_period == 1 && !attr->precise_ip);
	assert_true(attr->exclude_kernel && attr->exclude_hv && !attr->exclude_user);
	assert_int_equal(attr->sample_type, PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_TID |
						    PERF_SAMPLE_TIME | PERF_SAMPLE_CPU);
	assert_string_equal(run("-b"), "");
	assert_true(first_event()->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	assert_int_equal(first_event()->attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);
}

static void test_share_of_a_multiplexed_counter(void **state)
{
	(void)state;
	static const struct {
		const char *arguments;
		uint64_t running_each, enabled, running;
	} cases[] = {
		{ "-e cycles", ENABLED / 4, ENABLED, ENABLED },
		{ "-e cycles", ENABLED / 8, ENABLED, ENABLED / 2 },
		{ "-e cycles -C 0", ENABLED / 8, 0, 0 },
		{ "-e cycles -a", ENABLED / 2, 4 * ENABLED, 2 * ENABLED },
		{ "-e cpu-clock -C 0", ENABLED / 8, 0, 0 },
	};
	add_pmu();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		world.running = cases[i].running_each;
		assert_string_equal(run(cases[i].arguments), "");
		counters_read_totals(&world.counters);
		assert_int_equal(first_event()->totals.time_enabled, cases[i].enabled);
		assert_int_equal(first_event()->totals.time_running, cases[i].running);
	}
}

/* Turning a counter on would race with the forks of its task. */
static void test_counters_of_running_tasks_start_by_their_ring(void **state)
{
	(void)state;
	static const char *const cases[] = { "-e cpu-clock -p 1", "-e cpu-clock --delay 1" };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(run(cases[i]), "");
		assert_int_equal(world.opened.count, 8);
		VECTOR_FOR_EACH (opened, &world.opened) {
			assert_false(opened->attr.disabled);
			assert_int_equal(opened->has_ring, opened->attr.mmap);
		}
		assert_null(counters_start(&world.counters));
		VECTOR_FOR_EACH (opened, &world.opened)
			assert_true(opened->has_ring);
	}
}

static int only_tasks(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	(void)attr;
	(void)cpu;
	return pid < 0 ? EACCES : 0;
}

static void test_the_twin_for_short_tasks(void **state)
{
	(void)state;
	static const struct {
		const char *arguments;
		enum twin with_privilege, without;
	} cases[] = {
		{ "-e cpu-clock", TWIN_BY_CPU, TWIN_FASTER },
		{ "-e cycles", TWIN_BY_CPU, TWIN_FASTER },
		{ "-e cpu-clock -F 99", TWIN_BY_CPU, TWIN_NONE },
		{ "-e cpu-clock -c 500000", TWIN_BY_CPU, TWIN_NONE },
		{ "-e cpu-clock -t 1", TWIN_FASTER, TWIN_FASTER },
		{ "-e cycles -c 500000", TWIN_NONE, TWIN_NONE },
		{ "-e {cycles,instructions}", TWIN_NONE, TWIN_NONE },
		{ "-e page-faults", TWIN_NONE, TWIN_NONE },
	};
	add_pmu();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		world.refuse = i % 2 ? only_tasks : NULL;
		assert_string_equal(run(cases[i / 2].arguments), "");
		assert_int_equal(world.setup.twin,
				 i % 2 ? cases[i / 2].without : cases[i / 2].with_privilege);
	}
}

static void test_rings_of_many_cpus_stay_under_the_cap(void **state)
{
	(void)state;
	put("sys/devices/system/cpu/online", "0-255\n");
	put(SETTING "paranoid", "-1\n");
	assert_string_equal(run("--call-graph fp -e page-faults -c 1"), "");
	assert_int_equal(world.rings.kinds[RING_SAMPLES].count, 256);
	assert_in_range(256 * (world.rings.sizes[RING_SAMPLES] + world.rings.sizes[RING_SIDEBAND]),
			1, 1024 * MIB);
}

static void assert_kernel_mappings(const char *expected)
{
	const struct sample_layout layout = { 0 };
	CLEANUP(buffer_deinit) struct buffer records = { 0 };
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	kernel_put_mappings(world.system.proc, world.system.sys, &layout, &(struct sample_id){ 0 },
			    &records);
	struct cursor run = cursor_over(buffer_span(&records), false);
	for (struct span record; record_next(&run, &record);) {
		struct mmap_record mmap;
		assert_true(mmap_record_parse(record, &mmap));
		buffer_printf(&text, "%s %" PRIx64 "-%" PRIx64 " %s\n", mmap.path, mmap.start,
			      mmap.start + mmap.length, build_id_hex(&mmap.mark.build_id).text);
	}
	assert_string_equal(buffer_text(&text), expected);
}

static void test_kernel_and_modules(void **state)
{
	(void)state;
	const struct {
		uint32_t name_size, size, type;
		char name[4];
		uint8_t id[4];
	} note = { 4, 4, 3, "GNU", { 1, 2, 3, 4 } };
	fake_tree_put(world.top, "sys/kernel/notes", &note, sizeof(note));
	fake_tree_put(world.top, "sys/module/ext4/notes/.note.gnu.build-id", &note, sizeof(note));
	put("proc/kallsyms", "0000 A percpu\n8000 T _stext\n8000 T _text\n8010 T start\n");
	put("proc/modules", "ext4 8192 1 - Live 0xc000 (E)\njbd2 65536 1 ext4, Live 0xa000\n");
	assert_kernel_mappings("[kernel.kallsyms]_text 8000-a000 01020304\n"
			       "[jbd2] a000-c000 \n[ext4] c000-e000 01020304\n");
	put("proc/kallsyms", "9000 T _stext\n9010 T start\n");
	put("proc/modules", "");
	assert_kernel_mappings("[kernel.kallsyms]_stext 9000-ffffffffffffffff 01020304\n");
	put("proc/kallsyms", "0000 T _stext\n0000 T _text\n");
	put("proc/modules", "ext4 8192 1 - Live 0x0000\n");
	assert_kernel_mappings("[kernel.kallsyms]_text 0-ffffffffffffffff 01020304\n");
}

/* Returns the exit status of a command that gets these signals while it waits for its exec. */
static int status_after_signals(bool should_trace, const int *numbers)
{
	struct rlimits limits;
	rlimits_raise(&limits);
	CLEANUP(command_deinit) struct command command = { 0 };
	assert_null(command_fork(&command, (char *const[]){ (char[]){ "false" }, NULL }, &limits,
				 false));
	if (should_trace)
		command_trace(&command);
	for (; *numbers; numbers++)
		kill(command.pid, *numbers);
	command_exec(&command);
	CLEANUP(error_destroyp) struct error *err = command_await_exec(&command);
	if (err)
		return err->status;
	command_release(&command);
	waitid(P_PID, (id_t)command.pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	assert_true(command_poll(&command));
	return command_exit_status(&command);
}

static void test_signals_before_the_exec_reach_the_command(void **state)
{
	(void)state;
	static const struct {
		int numbers[3];
		int status;
	} cases[] = {
		{ { SIGTERM }, 128 + SIGTERM },
		{ { SIGKILL }, 128 + SIGKILL },
		{ { SIGWINCH }, 1 },
		{ { SIGSTOP, SIGCONT }, 1 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(status_after_signals(true, cases[i].numbers), cases[i].status);
		assert_int_equal(status_after_signals(false, cases[i].numbers), cases[i].status);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	log_set_level(LOG_QUIET);
	const struct CMUnitTest tests[] = {
		TEST(test_sparse_cpus),
		TEST(test_cpus_that_refuse),
		TEST(test_hybrid_cpu_has_one_event),
		TEST(test_cores_whose_kernel_takes_no_pmu_type),
		TEST(test_old_kernels_lose_only_what_they_lack),
		TEST(test_what_a_pmu_refuses),
		TEST(test_denials),
		TEST(test_no_remedy_that_would_not_help),
		TEST(test_refused_breakpoints),
		TEST(test_branch_attrs),
		TEST(test_share_of_a_multiplexed_counter),
		TEST(test_counters_of_running_tasks_start_by_their_ring),
		TEST(test_the_twin_for_short_tasks),
		TEST(test_rings_of_many_cpus_stay_under_the_cap),
		TEST(test_kernel_and_modules),
		TEST(test_signals_before_the_exec_reach_the_command),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
