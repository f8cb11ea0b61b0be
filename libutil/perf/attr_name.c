#include "libutil/perf/attr_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "libutil/buffer.h"

const struct named_event named_events[] = {
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
};

const char *const cache_spellings[][SPELLINGS] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};
const char *const operation_spellings[][SPELLINGS] = {
	{ "loads", "load", "read" },
	{ "stores", "store", "write" },
	{ "prefetches", "prefetch", "speculative-read", "speculative-load" },
};

static const char *generic_name(uint32_t type, uint32_t config)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (named_events[i].type == type && named_events[i].config == config)
			return named_events[i].name;
	}
	return type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_DUMMY ? "dummy" : NULL;
}

static void put_event(struct buffer *out, const struct perf_event_attr *attr)
{
	const uint64_t config = attr->config;
	/* On a hybrid CPU, the upper half names the PMU. */
	const uint32_t generic = (uint32_t)config;
	const uint32_t cache = generic & 0xff;
	const uint32_t operation = generic >> 8 & 0xff;
	const uint32_t result = generic >> 16;
	const char *name = generic_name(attr->type, generic);
	if (name)
		buffer_put_text(out, name);
	else if (attr->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(cache_spellings) &&
		 operation < ARRAY_SIZE(operation_spellings) &&
		 result <= PERF_COUNT_HW_CACHE_RESULT_MISS)
		buffer_printf(out, "%s-%s%s", cache_spellings[cache][0],
			      operation_spellings[operation][result], result ? "-misses" : "");
	else if (attr->type == PERF_TYPE_RAW)
		buffer_printf(out, "raw 0x%" PRIx64, config);
	else if (attr->type == PERF_TYPE_TRACEPOINT)
		buffer_printf(out, "tracepoint %" PRIu64, config);
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		buffer_printf(out, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
			      attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			      attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			      attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
	else
		buffer_printf(out, "type %" PRIu32 " config 0x%" PRIx64, attr->type, config);
}

static void put_modifiers(struct buffer *out, const struct perf_event_attr *attr)
{
	const bool has_levels = attr->exclude_kernel != attr->exclude_user;
	if (has_levels || attr->precise_ip || attr->exclude_host)
		buffer_put_u8(out, ':');
	if (has_levels)
		buffer_put_u8(out, attr->exclude_kernel ? 'u' : 'k');
	buffer_put(out, "ppp", attr->precise_ip);
	if (attr->exclude_host)
		buffer_put_u8(out, 'G');
}

char *attr_name(const struct perf_event_attr *attr)
{
	struct buffer name = { 0 };
	put_event(&name, attr);
	put_modifiers(&name, attr);
	return buffer_text(&name);
}
