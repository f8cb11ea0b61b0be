#include "convert/input/attr_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#include "libutil/buffer.h"

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};
static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};
static const char *const cache_names[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					   "iTLB",	"branch",    "node" };
/* By operation, then by result. */
static const char *const access_names[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static void put_event(struct buffer *out, const struct perf_event_attr *attr)
{
	const uint64_t config = attr->config;
	/* On a hybrid CPU, the upper half names the PMU. */
	const uint32_t generic = (uint32_t)config;
	const uint32_t cache = generic & 0xff;
	const uint32_t operation = generic >> 8 & 0xff;
	const uint32_t result = generic >> 16;
	if (attr->type == PERF_TYPE_HARDWARE && generic < ARRAY_SIZE(hardware_names))
		buffer_put_text(out, hardware_names[generic]);
	else if (attr->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_names))
		buffer_put_text(out, software_names[config]);
	else if (attr->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(cache_names) &&
		 operation < ARRAY_SIZE(access_names) && result < ARRAY_SIZE(access_names[0]))
		buffer_printf(out, "%s-%s", cache_names[cache], access_names[operation][result]);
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
