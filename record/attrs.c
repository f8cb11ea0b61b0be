#include "record/attrs.h"

#include <inttypes.h>
#include <time.h>

#include "libutil/os/log.h"
#include "record/registers.h"

/* Just off round numbers, so as not to beat with a program's own timers. */
#define FLAT_FREQUENCY 3999
#define DUMP_FREQUENCY 999
/* The kernel's timers sample no faster, but would still report the period that was asked for. */
#define MIN_CLOCK_PERIOD 10000
#define WAIT_DUMP_SIZE (16 * KIB)

struct perf_event_attr attrs_dummy(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void set_inheritance(const struct plan *plan, struct perf_event_attr *attr, bool is_sideband)
{
	const struct options *options = plan->options;
	if (options->target == TARGET_SYSTEM)
		return;
	const bool wants_threads = is_sideband || !options->tids.ranges.count;
	attr->inherit_thread =
		options->no_inherit && wants_threads && (plan->features & HAS_INHERIT_THREAD);
	attr->inherit = !options->no_inherit || attr->inherit_thread || is_sideband;
}

static void set_common(const struct plan *plan, struct perf_event_attr *attr, bool is_sideband)
{
	const struct options *options = plan->options;
	attr->size = sizeof(*attr);
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (plan->specs.list.count > 1 || options->off_cpu || options->target == TARGET_ATTACHED)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    (plan->features & HAS_LOST_COUNT ? READ_FORMAT_LOST : 0);
	attr->sample_id_all = 1;
	attr->disabled = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	set_inheritance(plan, attr, is_sideband);
}

struct perf_event_attr attrs_sideband(const struct plan *plan)
{
	struct perf_event_attr attr = attrs_dummy();
	set_common(plan, &attr, true);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.build_id = (plan->features & HAS_BUILD_ID) != 0;
	return attr;
}

struct perf_event_attr attrs_switches(const struct plan *plan)
{
	struct perf_event_attr attr = attrs_dummy();
	set_common(plan, &attr, false);
	attr.context_switch = 1;
	return attr;
}

uint16_t attrs_max_stack(const struct machine *machine)
{
	const long limit = machine_setting(machine, "max_stack", PERF_MAX_STACK_DEPTH);
	return (uint16_t)MIN(limit, CONVERTED_CHAINS - 1);
}

static void set_call_graph(const struct plan *plan, struct perf_event_attr *attr,
			   uint32_t default_dump)
{
	const struct options *options = plan->options;
	if (options->call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (plan->features & HAS_MAX_STACK)
		attr->sample_max_stack = attrs_max_stack(plan->machine);
	if (options->call_graph != CALL_GRAPH_DWARF)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = 1;
	attr->sample_regs_user = USER_REGISTERS;
	attr->sample_stack_user = options->dump_size ? options->dump_size : default_dump;
}

struct perf_event_attr attrs_wait_stacks(const struct plan *plan)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					.sample_period = 1 };
	set_common(plan, &attr, false);
	set_call_graph(plan, &attr, WAIT_DUMP_SIZE);
	return attr;
}

static void choose_rate(const struct options *options, const struct event_spec *spec,
			struct perf_event_attr *attr)
{
	const bool counts_each = spec->counts_each || options->branch_trace;
	attr->freq = options->frequency || (!options->period && !counts_each);
	if (!attr->freq)
		attr->sample_period = options->period ? options->period : 1;
	else if (options->frequency)
		attr->sample_freq = options->frequency;
	else
		attr->sample_freq =
			options->call_graph == CALL_GRAPH_DWARF ? DUMP_FREQUENCY : FLAT_FREQUENCY;
}

static void clamp_rate(const struct plan *plan, const struct event_spec *spec,
		       struct perf_event_attr *attr)
{
	const bool should_tell =
		spec->variants.count == 1 || attr->config == spec->variants.items[0].attr.config;
	if (attr->freq) {
		const uint64_t ceiling =
			(uint64_t)machine_setting(plan->machine, "max_sample_rate", INT32_MAX);
		if (attr->sample_freq > ceiling && attr->sample_freq != FREQUENCY_HIGHEST &&
		    should_tell)
			log_note("sampling %s at %" PRIu64 " Hz, not %" PRIu64
				 ": that is kernel.perf_event_max_sample_rate",
				 spec->name, ceiling, (uint64_t)attr->sample_freq);
		attr->sample_freq = MIN(attr->sample_freq, ceiling);
	} else if (event_counts_time(&(struct event){ .attr = *attr }) &&
		   attr->sample_period < MIN_CLOCK_PERIOD) {
		log_note("sampling %s every %d ns, the shortest period of the kernel's timers",
			 spec->name, MIN_CLOCK_PERIOD);
		attr->sample_period = MIN_CLOCK_PERIOD;
	}
}

struct perf_event_attr attrs_sampling(const struct plan *plan, const struct event_spec *spec,
				      const struct event_variant *variant)
{
	const struct options *options = plan->options;
	struct perf_event_attr attr = variant->attr;
	set_common(plan, &attr, false);
	set_call_graph(plan, &attr, STACK_COPY_MAX);
	if (!spec->has_rate)
		choose_rate(options, spec, &attr);
	clamp_rate(plan, spec, &attr);

	/*
	 * With the period among its fields, a software event is sampled each time it fires. That
	 * defeats a fixed period, but suits a tracepoint that may count for more than 1.
	 */
	const bool is_tracepoint = attr.type == PERF_TYPE_TRACEPOINT;
	if (attr.freq || (is_tracepoint && attr.sample_period == 1))
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (is_tracepoint)
		attr.sample_type |= PERF_SAMPLE_RAW;
	if (options->data_addresses || options->branch_trace)
		attr.sample_type |= PERF_SAMPLE_ADDR;
	if (options->branch_any) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	}
	return attr;
}

void attrs_confine_to_user(struct perf_event_attr *attr)
{
	attr->exclude_kernel = attr->exclude_hv = 1;
	attr->exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}
