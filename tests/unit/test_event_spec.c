/* Events in perf's spelling, on fake /sys trees. */
#include "tests/unit/seeded.h"

#include <inttypes.h>

#include "record/perf/events/libpfm.h"
#include "record/perf/events/list.h"
#include "record/perf/events/pmu.h"
#include "record/perf/events/syntax.h"
#include "record/perf/events/tracefs.h"
#include "tests/unit/fake_tree.h"

#define PMUS "bus/event_source/devices/"
#define TRACING "kernel/tracing/"

static const char *const files[][2] = {
	{ "plain/" PMUS "cpu/type", "4\n" },
	{ "plain/" PMUS "cpu/format/event", "config:0-7,32-35\n" },
	{ "plain/" PMUS "cpu/format/umask", "config:8-15\n" },
	{ "plain/" PMUS "cpu/format/edge", "config:18\n" },
	{ "plain/" PMUS "cpu/format/ldlat", "config1:0-15\n" },
	{ "plain/" PMUS "cpu/format/filter", "config3:0-63\n" },
	{ "plain/" PMUS "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
	{ "plain/" PMUS "cpu/events/mem-loads.unit", "loads\n" },
	{ "plain/" PMUS "cpu/events/by-mask", "event=0x10,umask=?\n" },
	{ "plain/" PMUS "msr/type", "9\n" },
	{ "plain/" PMUS "msr/events/tsc", "config=0x7\n" },
	{ "plain/" PMUS "imc_0/type", "20\n" },
	{ "plain/" PMUS "imc_0/cpumask", "0,8\n" },
	{ "plain/" PMUS "imc_0/events/reads", "config=1\n" },
	{ "plain/" PMUS "imc_1/type", "21\n" },
	{ "plain/" PMUS "imc_1/events/reads", "config=1\n" },
	{ "plain/" TRACING "events/header_page", "page" },
	{ "plain/" TRACING "events/header_event", "event" },
	{ "plain/" TRACING "events/sched/enable", "0\n" },
	{ "plain/" TRACING "events/sched/sched_switch/id", "300\n" },
	{ "plain/" TRACING "events/sched/sched_switch/format", "ID: 300\n" },
	{ "plain/" TRACING "events/sched/sched_wakeup/id", "301\n" },
	{ "plain/" TRACING "events/syscalls/sys_enter_read/id", "302\n" },
	{ "plain/" TRACING "events/msr/read_msr/id", "303\n" },
	{ "plain/" TRACING "events/probe_app/up/id", "304\n" },
	{ "plain/" TRACING "uprobe_events", "p:probe_app/up /bin/app:0x10\n" },
	{ "hybrid/" PMUS "cpu_core/type", "4\n" },
	{ "hybrid/" PMUS "cpu_core/cpus", "0-7\n" },
	{ "hybrid/" PMUS "cpu_core/format/event", "config:0-7\n" },
	{ "hybrid/" PMUS "cpu_core/events/mem-loads", "event=0xcd\n" },
	{ "hybrid/" PMUS "cpu_core/events/slots", "event=0x04\n" },
	{ "hybrid/" PMUS "cpu_atom/type", "10\n" },
	{ "hybrid/" PMUS "cpu_atom/cpus", "8-11\n" },
	{ "hybrid/" PMUS "cpu_atom/format/event", "config:0-7\n" },
	{ "hybrid/" PMUS "cpu_atom/events/mem-loads", "event=0xd0\n" },
	{ "hybrid/" PMUS "cpu_offline/type", "11\n" },
	{ "hybrid/" PMUS "cpu_offline/cpus", "\n" },
	{ "hybrid/kernel/debug/tracing/events/irq/entry/id", "7\n" },
	{ "virtual/" PMUS "software/type", "1\n" },
};

static int make_trees(void **state)
{
	*state = fake_tree_create();
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_tree_write(*state, files[i][0], files[i][1]);
	return 0;
}

static int remove_trees(void **state)
{
	return fake_tree_destroy(*state);
}

static void describe_variant(const struct event_variant *variant, struct buffer *out)
{
	const struct perf_event_attr *attr = &variant->attr;
	buffer_printf(out, " %u:%" PRIx64, attr->type, (uint64_t)attr->config);
	if (attr->config1 || attr->config2)
		buffer_printf(out, ":%" PRIx64 ":%" PRIx64, (uint64_t)attr->config1,
			      (uint64_t)attr->config2);
	if (attr->bp_type)
		buffer_printf(out, " access=%u", attr->bp_type);
	buffer_printf(out, "%s%s%s", attr->exclude_user ? " -u" : "",
		      attr->exclude_kernel ? " -k" : "", attr->exclude_hv ? " -h" : "");
	buffer_printf(out, "%s%s%s", attr->exclude_guest ? " -G" : "",
		      attr->exclude_host ? " -H" : "", attr->exclude_idle ? " -idle" : "");
	if (attr->precise_ip)
		buffer_printf(out, " p%u", (unsigned)attr->precise_ip);
	if (attr->sample_period)
		buffer_printf(out, " %s=%" PRIu64, attr->freq ? "freq" : "period",
			      (uint64_t)attr->sample_period);
	VECTOR_FOR_EACH (range, &variant->cpus.ranges)
		buffer_printf(out, " @%u-%u", range->first, range->last);
}

/* Each event as "[NAME] TYPE:CONFIG..." with its flags, or the error with its advice. */
static void describe(const char *sys, const char *text, struct buffer *out)
{
	CLEANUP(event_specs_deinit) struct event_specs specs = { 0 };
	CLEANUP(error_destroyp) struct error *err = event_specs_parse(&specs, sys, text);
	if (err) {
		buffer_printf(out, "error: %s; %s", err->message, err->advice ? err->advice : "");
		return;
	}
	for (size_t i = 0; i < specs.list.count; i++) {
		const struct event_spec *spec = &specs.list.items[i];
		buffer_put_text(out, i ? ";" : "");
		if (strcmp(spec->name, text) != 0)
			buffer_printf(out, " [%s]", spec->name);
		VECTOR_FOR_EACH (variant, &spec->variants) {
			const struct perf_event_attr *attr = &variant->attr;
			describe_variant(variant, out);
			assert_int_equal(spec->has_rate, attr->sample_period != 0);
			assert_true(spec->has_privilege ||
				    !(attr->exclude_user || attr->exclude_kernel));
		}
		buffer_printf(out, "%s%s%s%s", spec->needs_pmu ? " pmu" : "",
			      spec->only_in_kernel ? " kernel" : "",
			      spec->counts_each ? " each" : "", spec->most_precise ? " most" : "");
		if (spec->leader != i)
			buffer_printf(out, " leader=%zu", spec->leader);
	}
}

/* A row is the text and its description; after "error: " comes only a part of the message. */
static void check_rows(const char *top, const char *tree, const char *const rows[][2], size_t count)
{
	CLEANUP(freep) char *sys = must_format("%s/%s", top, tree);
	for (size_t i = 0; i < count; i++) {
		CLEANUP(buffer_deinit) struct buffer out = { 0 };
		describe(sys, rows[i][0], &out);
		const char *got = parse_trim(buffer_text(&out));
		const char *expected = rows[i][1];
		if (!starts_with(expected, "error: ") || !starts_with(got, "error: ") ||
		    !strstr(got, expected + strlen("error: ")))
			assert_string_equal(got, expected);
	}
}

static void test_generic_names(void **state)
{
	static const char *const rows[][2] = {
		{ "cycles", "0:0 pmu" },
		{ "CPU-Cycles", "0:0 pmu" },
		{ "branch-misses", "0:5 pmu" },
		{ "cpu-clock", "1:0" },
		{ "cs", "1:3 kernel" },
		{ "L1-dcache-load-misses", "3:10000 pmu" },
		{ "llc-stores", "3:102 pmu" },
		{ "dTLB-prefetch-misses", "3:10203 pmu" },
		{ "branch-loads", "3:5 pmu" },
		{ "r1a8", "4:1a8 pmu" },
		{ "R0xFFFFFFFFFFFFFFFF", "4:ffffffffffffffff pmu" },
		{ "r10000000000000000", "error: no event has this name" },
		{ " faults ,\tcs,\r\n", "[faults] 1:2; [cs] 1:3 kernel" },
		{ "cylces", "error: did you mean 'cycles'?" },
		{ "page_faults:u", "error: did you mean 'page-faults'?" },
		{ "mem-laods", "error: did you mean 'mem-loads'?" },
		{ "qqqqqqqqqqqq", "error: --list-events shows the events" },
		{ "", "error: name is missing" },
		{ "cs,,cs", "error: name is missing" },
	};
	check_rows(*state, "plain", rows, ARRAY_SIZE(rows));
}

static void test_modifiers_rates_and_groups(void **state)
{
	static const char *const rows[][2] = {
		{ "cycles:u", "0:0 -k -h pmu" },
		{ "cycles:kh", "0:0 -u pmu" },
		{ "cycles:upp", "0:0 -k -h p2 pmu" },
		{ "cycles:P", "0:0 p3 pmu most" },
		{ "cycles:pppp", "error: highest precision" },
		{ "cycles:uH", "0:0 -k -h -G pmu" },
		{ "cycles:G", "0:0 -H pmu" },
		{ "cpu-clock:IGH", "1:0 -idle" },
		{ "cycles:S", "error: no modifier 'S'" },
		{ "offcpu-time", "error: --off-cpu" },
		{ "cpu-clock/freq=99/", "1:0 freq=99" },
		{ "faults/ Period = 0x10 /u", "1:2 -k -h period=16" },
		{ "faults:k/period=1/", "1:2 -u -h period=1" },
		{ "faults/period=1,name=touch/,cs", "[touch] 1:2 period=1; [cs] 1:3 kernel" },
		{ "faults/period=0/", "error: above 0" },
		{ "faults/period=1,freq=2/", "error: more than one" },
		{ "faults/period=-1/", "error: not a whole number" },
		{ "faults/period=1", "error: closing slash" },
		{ "faults/umask=1/", "error: takes no term 'umask'" },
		{ "cs,{cycles,faults:k}:u,cs", "[cs] 1:3 kernel; [cycles] 0:0 -k -h pmu; "
					       "[faults:k] 1:2 -h leader=1; [cs] 1:3 kernel" },
		{ "{cs", "error: closing brace" },
		{ "cs}", "error: stray '}'" },
		{ "{cs,{cs}}", "error: another group" },
		{ "{}", "error: name is missing" },
	};
	check_rows(*state, "plain", rows, ARRAY_SIZE(rows));
}

static void test_pmu_terms(void **state)
{
	static const char *const rows[][2] = {
		{ "cpu/event=0x3c,umask=1,edge/", "4:4013c pmu" },
		{ "cpu/event=0x1c0/k", "4:1000000c0 -u -h pmu" },
		{ "cpu/config=5,config2=6,period=7/", "4:5:0:6 period=7 pmu" },
		{ "cpu/r1a8/", "4:1a8 pmu" },
		{ "cpu/cycles/", "0:0 pmu" },
		{ "cpu/mem-loads/pp", "4:1cd:3:0 p2 pmu" },
		{ "CPU/ldlat=30,Mem-Loads/", "4:1cd:1e:0 pmu" },
		{ "mem-loads/ldlat=30/u", "4:1cd:1e:0 -k -h pmu" },
		{ "tsc", "9:7" },
		{ "msr/tsc/u", "9:7 -k -h" },
		{ "imc_0/reads/", "20:1 @0-0 @8-8" },
		{ "cpu/by-mask,umask=2/", "4:210 pmu" },
		{ "by-mask", "error: needs a value for umask" },
		{ "reads", "error: imc_0/reads/ or imc_1/reads/" },
		{ "cpu/mem-loads,cycles/", "error: are two events" },
		{ "cpu/umask=256/", "error: does not fit the 8-bit term umask" },
		{ "cpu/umaks=1/", "error: did you mean 'umask'?" },
		{ "cpu/qqqqqq=1/", "error: its terms are edge, event, " },
		{ "cpu/filter=1/", "error: sets config3" },
		{ "gpu/event=1/", "error: this machine has: cpu imc_0 imc_1 msr" },
	};
	check_rows(*state, "plain", rows, ARRAY_SIZE(rows));
}

static void test_hybrid(void **state)
{
	static const char *const rows[][2] = {
		{ "instructions:u", "0:a00000001 -k -h @8-11 0:400000001 -k -h @0-7 pmu" },
		{ "LLC-loads", "3:a00000002 @8-11 3:400000002 @0-7 pmu" },
		{ "r3c", "10:3c @8-11 4:3c @0-7 pmu" },
		{ "cpu/event=2/", "10:2 @8-11 4:2 @0-7 pmu" },
		{ "mem-loads", "10:d0 @8-11 4:cd @0-7 pmu" },
		{ "slots", "4:4 @0-7 pmu" },
		{ "cpu_atom/cycles/", "0:a00000000 @8-11 pmu" },
		{ "cpu-clock", "1:0" },
		{ "irq:entry", "2:7 kernel each" },
	};
	check_rows(*state, "hybrid", rows, ARRAY_SIZE(rows));
}

static void test_without_pmu_or_tracefs(void **state)
{
	static const char *const rows[][2] = {
		{ "cycles", "0:0 pmu" },
		{ "cpu/event=1/", "error: offers no PMU" },
		{ "sched:sched_switch", "error: sudo mount -t tracefs nodev " },
		{ "cpu-clok:u", "error: did you mean 'cpu-clock'?" },
	};
	check_rows(*state, "virtual", rows, ARRAY_SIZE(rows));
	static const char *const trees[] = { "virtual", "plain", "hybrid" };
	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		CLEANUP(freep) char *sys = must_format("%s/%s", (char *)*state, trees[i]);
		assert_int_equal(event_has_core_pmu(sys), i > 0);
	}
}

static void test_tracepoints_and_breakpoints(void **state)
{
	static const char *const rows[][2] = {
		{ "sched:sched_switch", "2:12c kernel each" },
		{ "sched:sched_switch/period=5/k", "2:12c -u -h period=5 kernel each" },
		{ "syscalls:sys_enter_read:u", "2:12e -k -h each" },
		{ "probe_app:up", "2:130 each" },
		{ "msr:read_msr/period=2/", "2:12f period=2 kernel each" },
		{ "{sch?d:*}", "[sched:sched_switch] 2:12c kernel each; "
			       "[sched:sched_wakeup] 2:12d kernel each leader=0" },
		{ "sched:sched_swich", "error: did you mean 'sched:sched_switch'?" },
		{ "sched_wakeup", "error: did you mean 'sched:sched_wakeup'?" },
		{ "sched:enable", "error: no event has this name" },
		{ "mem:0x1000", "5:0:1000:4 access=3 each" },
		{ "mem:4096/8:w:u", "5:0:1000:8 access=2 -k -h each" },
		{ "mem:0000000000404028/1:u", "5:0:404028:1 access=3 -k -h each" },
		{ "MEM:40102A/8:X/period=3/,cs", "[MEM:40102A/8:X/period=3/] 5:0:40102a:8 access=4 "
						 "period=3 each; [cs] 1:3 kernel" },
		{ "mem:0x1000/period=2/", "5:0:1000:4 access=3 period=2 each" },
		{ "mem:0x1000:wx", "error: code or data" },
		{ "mem:0x1000/0", "error: at least 1" },
		{ "mem:counter", "error: 'counter' is not an address" },
		{ "mem:", "error: is not an address" },
	};
	check_rows(*state, "plain", rows, ARRAY_SIZE(rows));
}

static void test_libpfm(void **state)
{
#ifdef __x86_64__
	const char *obstacle = libpfm_absence();
#else
	const char *obstacle = "libpfm4 knows Skylake only on x86";
#endif
	if (obstacle) {
		print_message("# %s\n", obstacle);
		skip();
	}
	static const char *const rows[][2] = {
		{ "INST_RETIRED:ANY_P", "4:c0 pmu" },
		{ "skl::l2_rqsts:miss:c=2:u", "4:2003f24 -k -h pmu" },
		{ "L2_RQSTS.MISS/period=9/pp", "4:3f24 p2 period=9 pmu" },
		{ "L2_RQSTS:BOGUS", "error: libpfm4 says" },
		{ "L2_RQTS", "error: did you mean 'skl::L2_RQSTS'?" },
	};
	check_rows(*state, "plain", rows, ARRAY_SIZE(rows));
}

static void test_tracing_data(void **state)
{
	CLEANUP(freep) char *sys = must_format("%s/plain", (char *)*state);
	CLEANUP(event_specs_deinit) struct event_specs specs = { 0 };
	CLEANUP(buffer_deinit) struct buffer blob = { 0 };
	assert_null(event_specs_parse(&specs, sys, "cs"));
	assert_null(event_specs_tracing_data(&specs, sys, &blob));
	assert_int_equal(blob.size, 0);

	assert_null(event_specs_parse(&specs, sys, "sched:sched_switch,sched:*switch"));
	assert_null(event_specs_tracing_data(&specs, sys, &blob));
	CLEANUP(buffer_deinit) struct buffer tail = { 0 };
	buffer_put_u32(&tail, 0);
	buffer_put_u32(&tail, 1);
	buffer_put_string(&tail, "sched");
	buffer_put_u32(&tail, 1);
	buffer_put_u64(&tail, 8);
	buffer_put_text(&tail, "ID: 300\n");
	buffer_put_zeros(&tail, 16);
	assert_int_equal(blob.size, 20 + (12 + 8 + 4) + (13 + 8 + 5) + tail.size);
	assert_memory_equal(blob.data, "\027\010Dtracing0.6", 14);
	assert_memory_equal(blob.data + blob.size - tail.size, tail.data, tail.size);

	assert_null(event_specs_parse(&specs, sys, "sched:sched_wakeup"));
	CLEANUP(error_destroyp) struct error *err = event_specs_tracing_data(&specs, sys, &blob);
	assert_true(err && strstr(err->message, "sched_wakeup/format"));
}

static bool opens_in_user_mode(const struct event_spec *spec, void *context)
{
	size_t *tracepoints_tried = context;
	*tracepoints_tried += spec->tracepoint != NULL;
	return !spec->needs_pmu && !spec->only_in_kernel;
}

static void test_list(void **state)
{
	CLEANUP(freep) char *sys = must_format("%s/plain", (char *)*state);
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	size_t tracepoints_tried = 0;
	event_list(sys, opens_in_user_mode, &tracepoints_tried, &text);
	CLEANUP(buffer_deinit) struct buffer names = { 0 };
	char *rest = buffer_text(&text);
	for (char *line; (line = parse_line(&rest));)
		buffer_printf(&names, "%s ", strsep(&line, " "));
	assert_string_equal(buffer_text(&names),
			    "cpu-clock task-clock page-faults minor-faults major-faults "
			    "alignment-faults emulation-faults imc_0/reads/ imc_1/reads/ msr/tsc/ "
			    "mem:ADDR[/LEN][:rwx] syscalls:sys_enter_read ");
	assert_int_equal(tracepoints_tried, 2);
}

/* Whatever the text, the answer is an error or whole events. */
static void test_random_texts(void **state)
{
	static const char *const pieces[] = { "cs", "cpu",     "mem", "sched", "*",
					      "u",  "8",       "0x1", "event", "period=",
					      "=",  "by-mask", ":",   ":",     "/",
					      "/",  ",",       "{",   "}",     " " };
	CLEANUP(freep) char *sys = must_format("%s/plain", (char *)*state);
	uint64_t seed = 1;
	for (int round = 0; round < 400; round++) {
		CLEANUP(buffer_deinit) struct buffer text = { 0 };
		for (uint64_t left = 1 + seeded_below(&seed, 7); left > 0; left--)
			buffer_put_text(&text, pieces[seeded_below(&seed, ARRAY_SIZE(pieces))]);
		CLEANUP(event_specs_deinit) struct event_specs specs = { 0 };
		if (!succeeded(event_specs_parse(&specs, sys, buffer_text(&text))))
			continue;
		assert_true(specs.list.count > 0);
		VECTOR_FOR_EACH (spec, &specs.list)
			assert_true(*spec->name && spec->variants.count > 0);
	}
}

int main(void)
{
	/* libpfm4 then knows Skylake's events, whatever the CPU. */
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_generic_names),
		cmocka_unit_test(test_modifiers_rates_and_groups),
		cmocka_unit_test(test_pmu_terms),
		cmocka_unit_test(test_hybrid),
		cmocka_unit_test(test_without_pmu_or_tracefs),
		cmocka_unit_test(test_tracepoints_and_breakpoints),
		cmocka_unit_test(test_libpfm),
		cmocka_unit_test(test_tracing_data),
		cmocka_unit_test(test_list),
		cmocka_unit_test(test_random_texts),
	};
	return cmocka_run_group_tests(tests, make_trees, remove_trees);
}
