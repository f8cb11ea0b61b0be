#include "record/perf/kernel/attrs.h"

#include <inttypes.h>
#include <time.h>

#include "libutil/os/log.h"
#include "record/os/registers.h"

/* Just off round numbers, so as not to beat with a program's own timers. */
#define FLAT_FREQUENCY 3999
#define COPY_FREQUENCY 999
/* The kernel's timers sample no faster, but would still report the period that was asked for. */
#define MIN_CLOCK_PERIOD 10000
#define WAIT_COPY_SIZE (16 * KIB)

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

static void set_inheritance(const struct attr_basis *basis, struct perf_event_attr *attr,
			    bool is_sideband)
{
	const struct sampling *sampling = basis->sampling;
	if (sampling->target.kind == TARGET_SYSTEM)
		return;
	const bool wants_threads = is_sideband || !sampling->target.tids.ranges.count;
	attr->inherit_thread = sampling->target.no_inherit && wants_threads &&
			       (basis->features & HAS_INHERIT_THREAD);
	attr->inherit = !sampling->target.no_inherit || attr->inherit_thread || is_sideband;
}

static void set_common(const struct attr_basis *basis, struct perf_event_attr *attr,
		       bool is_sideband)
{
	const struct sampling *sampling = basis->sampling;
	attr->size = sizeof(*attr);
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (basis->event_count > 1 || sampling->off_cpu || sampling->target.kind == TARGET_ATTACHED)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    (basis->features & HAS_LOST_COUNT ? READ_FORMAT_LOST : 0);
	attr->sample_id_all = 1;
	attr->disabled = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	set_inheritance(basis, attr, is_sideband);
}

/*
 * Without build_id: many kernels since 5.12 then leave its flag set in the records of other
 * profilers, which take an inode for a build id.
 */
struct perf_event_attr attrs_sideband(const struct attr_basis *basis)
{
	struct perf_event_attr attr = attrs_dummy();
	set_common(basis, &attr, true);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	return attr;
}

struct perf_event_attr attrs_kernel_symbols(const struct attr_basis *basis)
{
	struct perf_event_attr attr = attrs_dummy();
	set_common(basis, &attr, true);
	attr.inherit = attr.inherit_thread = 0;
	attr.ksymbol = 1;
	return attr;
}

struct perf_event_attr attrs_switches(const struct attr_basis *basis)
{
	struct perf_event_attr attr = attrs_dummy();
	set_common(basis, &attr, false);
	attr.context_switch = 1;
	return attr;
}

uint16_t attrs_max_stack(const struct system *system)
{
	const long limit = system_perf_setting(system, "max_stack", PERF_MAX_STACK_DEPTH);
	return (uint16_t)MIN(limit, CONVERTED_CHAINS - 1);
}

static void set_call_graph(const struct attr_basis *basis, struct perf_event_attr *attr,
			   uint32_t default_size)
{
	const struct sampling *sampling = basis->sampling;
	if (sampling->call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (basis->features & HAS_MAX_STACK)
		attr->sample_max_stack = attrs_max_stack(basis->system);
	if (sampling->call_graph != CALL_GRAPH_DWARF)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->exclude_callchain_user = !sampling->adds_frame_pointers;
	attr->sample_regs_user = USER_REGISTERS;
	attr->sample_stack_user = sampling->copy_size ? sampling->copy_size : default_size;
}

struct perf_event_attr attrs_wait_stacks(const struct attr_basis *basis)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					.sample_period = 1 };
	set_common(basis, &attr, false);
	set_call_graph(basis, &attr, WAIT_COPY_SIZE);
	return attr;
}

static void choose_rate(const struct sampling *sampling, const struct event_spec *spec,
			struct perf_event_attr *attr)
{
	const bool counts_each = spec->counts_each || sampling->branch_trace;
	attr->freq = sampling->frequency || (!sampling->period && !counts_each);
	if (!attr->freq)
		attr->sample_period = sampling->period ? sampling->period : 1;
	else if (sampling->frequency)
		attr->sample_freq = sampling->frequency;
	else
		attr->sample_freq =
			sampling->call_graph == CALL_GRAPH_DWARF ? COPY_FREQUENCY : FLAT_FREQUENCY;
}

static void clamp_rate(const struct attr_basis *basis, const struct event_spec *spec,
		       struct perf_event_attr *attr)
{
	const bool should_tell =
		spec->variants.count == 1 || attr->config == spec->variants.items[0].attr.config;
	if (attr->freq) {
		const uint64_t ceiling =
			(uint64_t)system_perf_setting(basis->system, "max_sample_rate", INT32_MAX);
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

struct perf_event_attr attrs_sampling(const struct attr_basis *basis, const struct event_spec *spec,
				      const struct event_variant *variant)
{
	const struct sampling *sampling = basis->sampling;
	struct perf_event_attr attr = variant->attr;
	set_common(basis, &attr, false);
	set_call_graph(basis, &attr, STACK_COPY_MAX);
	if (!spec->has_rate)
		choose_rate(sampling, spec, &attr);
	clamp_rate(basis, spec, &attr);

	/*
	 * With the period among its fields, a software event is sampled each time it fires. That
	 * defeats a fixed period, but suits a tracepoint that may count for more than 1.
	 */
	const bool is_tracepoint = attr.type == PERF_TYPE_TRACEPOINT;
	if (attr.freq || (is_tracepoint && attr.sample_period == 1))
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (is_tracepoint)
		attr.sample_type |= PERF_SAMPLE_RAW;
	if (sampling->data_addresses || sampling->branch_trace)
		attr.sample_type |= PERF_SAMPLE_ADDR;
	if (sampling->branch_any) {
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
