#include "record/perf/event_setup.h"

#include <errno.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/os/registers.h"
#include "record/perf/events/list.h"
#include "record/perf/events/pmu.h"
#include "record/perf/events/syntax.h"
#include "record/perf/kernel/open_errors.h"

/* Room for the other fields of a sample. */
#define COPY_OVERHEAD ((size_t)512)

#define FASTER_BY 10
#define FASTEST_TWIN 20000

#define BASIS_OF(setup)                                                               \
	(&(struct attr_basis){ (setup)->system, (setup)->sampling, (setup)->features, \
			       (setup)->specs.list.count })

bool event_setup_covers(const struct event_setup *setup, const struct source *source, int cpu)
{
	const struct number_list *chosen = &setup->sampling->target.cpus;
	if (source->ring == RING_SIDEBAND)
		return true;
	if (chosen->ranges.count && !number_list_has(chosen, (uint32_t)cpu))
		return false;
	return !source->cpus || !source->cpus->ranges.count ||
	       number_list_has(source->cpus, (uint32_t)cpu);
}

/* Opens the source on the first CPU that takes it. If none does, `attempt` tells why. */
static bool try_source(const struct event_setup *setup, struct source *source,
		       struct attempt *attempt)
{
	*attempt = (struct attempt){
		.spec = source->spec,
		.attr = &source->attr,
		.target = setup->sampling->target.kind == TARGET_SYSTEM || source->is_by_cpu ?
				  TARGET_ALL :
				  TARGET_SELF,
	};
	VECTOR_FOR_EACH (cpu, &setup->system->cpus) {
		if (!event_setup_covers(setup, source, *cpu))
			continue;
		const int fd =
			perf_kernel_open(setup->kernel, &source->attr, attempt->target, *cpu, -1);
		if (fd >= 0) {
			if (source->attr.type == PERF_TYPE_TRACEPOINT)
				source->trial_fd = fd;
			else
				close(fd);
			return true;
		}
		if (!attempt->errnum || attempt->errnum == ENODEV) {
			attempt->errnum = errno;
			attempt->cpu = *cpu;
		}
	}
	return false;
}

static struct source new_source(enum ring_kind ring, size_t event, struct perf_event_attr attr)
{
	return (struct source){
		.attr = attr, .ring = ring, .event = (uint32_t)event, .trial_fd = -1
	};
}

static struct source sampling_source(const struct event_setup *setup, const struct event_spec *spec,
				     const struct event_variant *variant, size_t event)
{
	struct source source =
		new_source(RING_SAMPLES, event, attrs_sampling(BASIS_OF(setup), spec, variant));
	source.spec = spec;
	source.cpus = &variant->cpus;
	return source;
}

/* Drops the newest feature until the kernel takes an event that has all the others. */
static struct error *find_features(struct event_setup *setup)
{
	for (setup->features = HAS_ALL;; setup->features &= setup->features - 1) {
		struct source trial = new_source(RING_SIDEBAND, 0, attrs_sideband(BASIS_OF(setup)));
		trial.attr.inherit = trial.attr.inherit_thread =
			setup->sampling->target.no_inherit &&
			(setup->features & HAS_INHERIT_THREAD);
		trial.attr.sample_max_stack = (setup->features & HAS_MAX_STACK) != 0;
		struct attempt attempt;
		if (try_source(setup, &trial, &attempt))
			return NULL;
		if (!setup->features || (attempt.errnum != EINVAL && attempt.errnum != E2BIG))
			return open_error_explain(setup->kernel, &attempt);
	}
}

/* Some PMUs cannot tell a guest from its host, and others cannot count in a guest. */
static bool try_both_guest_modes(const struct event_setup *setup, struct source *source,
				 struct attempt *attempt)
{
	if (try_source(setup, source, attempt))
		return true;
	if (source->spec->has_guest_mode ||
	    (attempt->errnum != EINVAL && attempt->errnum != EOPNOTSUPP))
		return false;
	struct attempt second;
	source->attr.exclude_guest ^= 1;
	if (try_source(setup, source, &second))
		return true;
	source->attr.exclude_guest ^= 1;
	return false;
}

/* Before Linux 6.6, arm64 takes no PMU's type in a config, and goes by the CPU instead. */
static bool try_both_configs(const struct event_setup *setup, struct source *source,
			     struct attempt *attempt)
{
	if (try_both_guest_modes(setup, source, attempt))
		return true;
	struct perf_event_attr *attr = &source->attr;
	const uint64_t config = attr->config;
	if ((attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE) ||
	    !(config >> PERF_PMU_TYPE_SHIFT) ||
	    (attempt->errnum != ENOENT && attempt->errnum != EINVAL))
		return false;
	struct attempt second;
	attr->config = (uint32_t)config;
	if (try_both_guest_modes(setup, source, &second))
		return true;
	attr->config = config;
	return false;
}

/* Gives up what the user did not insist on, until the source opens. */
static struct error *negotiate(struct event_setup *setup, struct source *source)
{
	const struct event_spec *spec = source->spec;
	struct perf_event_attr *attr = &source->attr;
	bool is_confined = false;
	for (struct attempt attempt; !try_both_configs(setup, source, &attempt);) {
		const bool is_denied = attempt.errnum == EACCES || attempt.errnum == EPERM;
		if (is_denied && !attr->exclude_kernel && !spec->has_privilege) {
			attrs_confine_to_user(attr);
			is_confined = true;
		} else if (!is_denied && spec->most_precise && attr->precise_ip) {
			attr->precise_ip--;
		} else {
			return open_error_explain(setup->kernel, &attempt);
		}
	}
	if (is_confined && spec->only_in_kernel)
		return open_error_of_kernel_event(setup->system, spec->name);
	setup->is_confined |= is_confined;
	return NULL;
}

static bool covers_any_cpu(const struct event_setup *setup, const struct source *source)
{
	VECTOR_FOR_EACH (cpu, &setup->system->cpus) {
		if (event_setup_covers(setup, source, *cpu))
			return true;
	}
	return false;
}

/* An event is usable if one kind of core takes it; the others' CPUs are named on opening. */
static struct error *add_event(struct event_setup *setup, const struct event_spec *spec,
			       size_t index)
{
	const size_t before = setup->sources.count;
	CLEANUP(error_destroyp) struct error *refusal = NULL;
	VECTOR_FOR_EACH (variant, &spec->variants) {
		struct source source = sampling_source(setup, spec, variant, index);
		if (!covers_any_cpu(setup, &source))
			continue;
		struct error *err = negotiate(setup, &source);
		if (!err)
			VECTOR_PUSH(&setup->sources, source);
		refusal = error_first(refusal, err);
	}
	if (setup->sources.count == before)
		return refusal ?
			       TAKE(refusal) :
			       error_new("%s does not count on any of the chosen CPUs", spec->name);
	if (refusal)
		log_note("one kind of core is left out: %s", refusal->message);
	if (spec->only_in_kernel && setup->sources.items[before].attr.exclude_kernel)
		log_note("%s leaves out the kernel, the only place where it fires", spec->name);
	return NULL;
}

static struct error *add_events(struct event_setup *setup)
{
	for (size_t i = 0; i < setup->specs.list.count; i++)
		TRY(add_event(setup, &setup->specs.list.items[i], i));
	return NULL;
}

static struct error *add_only_event(struct event_setup *setup, const char *name)
{
	event_specs_deinit(&setup->specs);
	setup->specs = (struct event_specs){ 0 };
	TRY(event_specs_parse(&setup->specs, setup->system->sys, name));
	return add_events(setup);
}

static struct error *add_default_event(struct event_setup *setup)
{
	const bool has_pmu = event_has_core_pmu(setup->system->sys);
	if (setup->sampling->branch_any && !has_pmu)
		return error_advise(
			error_new("this machine has no PMU, so it records no branch stacks"),
			"-b needs a CPU with LBR, BRS or BRBE; -g records call stacks");
	CLEANUP(error_destroyp) struct error *err =
		has_pmu ? add_only_event(setup, "cycles") :
			  error_new("this machine has no hardware counters");
	if (!err || setup->sampling->branch_any)
		return TAKE(err);
	TRY(add_only_event(setup, "cpu-clock"));
	log_note("sampling cpu-clock, not cycles: %s", err->message);
	return NULL;
}

/* Without the store, the same attr would open and sample something else. */
static struct error *add_branch_trace(struct event_setup *setup)
{
	if (!system_cpu_has_flag(setup->system, "bts"))
		return error_advise(error_new("this CPU has no branch trace store (BTS)"),
				    "--branch-trace needs an Intel CPU with the bts flag in "
				    "/proc/cpuinfo, which virtual machines rarely pass on");
	return add_only_event(setup, "branches:u");
}

static struct error *add_chosen_events(struct event_setup *setup)
{
	if (setup->sampling->branch_trace)
		return add_branch_trace(setup);
	if (!setup->sampling->events.count)
		return add_default_event(setup);
	VECTOR_FOR_EACH (text, &setup->sampling->events)
		TRY(event_specs_parse(&setup->specs, setup->system->sys, *text));
	return add_events(setup);
}

/* Only an event that stands for time is biased by each task's fresh period. */
static bool could_use_twin(const struct event_setup *setup)
{
	const struct source *first = setup->sources.items;
	const struct event_specs *specs = &setup->specs;
	const bool leads_group = specs->list.count > 1 && specs->list.items[1].leader == 0;
	return first->attr.inherit && !leads_group &&
	       (event_counts_time(&(struct event){ .attr = first->attr }) ||
		(first->spec->needs_pmu && first->attr.freq));
}

/* False if the twin cannot be had, or would go against the user's choice. */
static bool make_twin(const struct event_setup *setup, struct source *source, enum twin twin)
{
	const struct sampling *sampling = setup->sampling;
	struct perf_event_attr *attr = &source->attr;
	source->twin = twin;
	if (twin == TWIN_BY_CPU) {
		source->is_by_cpu = true;
		attr->inherit = 0;
		attr->exclude_idle = attr->type == PERF_TYPE_SOFTWARE;
		struct attempt attempt;
		return !sampling->target.no_inherit && !sampling->target.tids.ranges.count &&
		       try_source(setup, source, &attempt);
	}
	/* Near its ceiling, the kernel throttles. */
	const uint64_t ceiling =
		(uint64_t)system_perf_setting(setup->system, "max_sample_rate", INT32_MAX) / 2;
	const uint64_t usual = attr->sample_freq;
	attr->sample_freq = MIN(FASTER_BY * usual, MIN(FASTEST_TWIN, ceiling));
	return attr->freq && !sampling->frequency && !source->spec->has_rate &&
	       attr->sample_freq >= 2 * usual;
}

static void add_twins(struct event_setup *setup, enum twin twin)
{
	const size_t count = setup->sources.count;
	for (size_t i = 0; i < count && setup->sources.items[i].event == 0; i++) {
		struct source source = setup->sources.items[i];
		if (!make_twin(setup, &source, twin)) {
			setup->sources.count = count;
			return;
		}
		VECTOR_PUSH(&setup->sources, source);
	}
	setup->twin = twin;
}

static void add_off_cpu(struct event_setup *setup)
{
	const size_t event = setup->specs.list.count;
	struct source stacks =
		new_source(RING_WAIT_STACKS, event, attrs_wait_stacks(BASIS_OF(setup)));
	struct attempt attempt;
	if (setup->sampling->call_graph != CALL_GRAPH_NONE && try_source(setup, &stacks, &attempt))
		VECTOR_PUSH(&setup->sources, stacks);
	VECTOR_PUSH(&setup->sources,
		    new_source(RING_SWITCHES, event, attrs_switches(BASIS_OF(setup))));
}

/* Any process may load a BPF program that the target then runs. */
static void add_kernel_symbols(struct event_setup *setup)
{
	struct source source = new_source(RING_SIDEBAND, 0, attrs_kernel_symbols(BASIS_OF(setup)));
	source.is_by_cpu = true;
	struct attempt attempt;
	setup->hears_kernel_symbols = try_source(setup, &source, &attempt);
	if (setup->hears_kernel_symbols)
		VECTOR_PUSH(&setup->sources, source);
}

static struct error *check_chosen_cpus(const struct event_setup *setup)
{
	VECTOR_FOR_EACH (range, &setup->sampling->target.cpus.ranges) {
		size_t online = 0;
		VECTOR_FOR_EACH (cpu, &setup->system->cpus)
			online += (uint32_t)*cpu >= range->first && (uint32_t)*cpu <= range->last;
		if (online)
			continue;
		CLEANUP(freep) char *list =
			io_read_value("%s/devices/system/cpu/online", setup->system->sys);
		return error_advise(error_new("CPU %u is offline or does not exist", range->first),
				    "choose among %s", list ? list : "those that are online");
	}
	return NULL;
}

struct error *event_setup_init(struct event_setup *setup, const struct perf_kernel *kernel,
			       const struct sampling *sampling)
{
	*setup = (struct event_setup){ .kernel = kernel,
				       .system = kernel->system,
				       .sampling = sampling };
	event_table_init(&setup->events);
	if (sampling->call_graph == CALL_GRAPH_DWARF && !USER_REGISTERS)
		return error_advise(error_new("kprof cannot unwind stack copies of this CPU"),
				    "use --call-graph fp");
	TRY(check_chosen_cpus(setup));
	TRY(find_features(setup));
	TRY(add_chosen_events(setup));
	if (could_use_twin(setup))
		add_twins(setup, TWIN_BY_CPU);
	if (could_use_twin(setup) && !setup->twin)
		add_twins(setup, TWIN_FASTER);
	if (sampling->off_cpu)
		add_off_cpu(setup);
	if (event_setup_samples_kernel(setup))
		add_kernel_symbols(setup);
	VECTOR_PUSH(&setup->sources, new_source(RING_SIDEBAND, 0, attrs_sideband(BASIS_OF(setup))));
	VECTOR_FOR_EACH (source, &setup->sources)
		source->attr.sample_type |= setup->twin ? PERF_SAMPLE_IDENTIFIER : 0;
	if (setup->is_confined)
		log_note("sampling user space only, as kernel.perf_event_paranoid is %ld; sudo or "
			 "CAP_PERFMON adds the kernel, whose names also need CAP_SYSLOG",
			 system_perf_setting(kernel->system, "paranoid", 0));
	if (sampling->target.no_inherit && !(setup->features & HAS_INHERIT_THREAD))
		log_note("before Linux 5.13, --no-inherit leaves out new threads too");
	return NULL;
}

void event_setup_deinit(struct event_setup *setup)
{
	VECTOR_FOR_EACH (source, &setup->sources)
		closep(&source->trial_fd);
	VECTOR_FREE(&setup->sources);
	event_specs_deinit(&setup->specs);
	event_table_deinit(&setup->events);
}

const struct source *event_setup_find(const struct event_setup *setup, enum ring_kind ring)
{
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (source->ring == ring)
			return source;
	}
	return NULL;
}

bool event_setup_samples_kernel(const struct event_setup *setup)
{
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (!source->attr.exclude_kernel)
			return true;
	}
	return false;
}

struct error *event_setup_fit_copies(struct event_setup *setup, enum ring_kind ring,
				     size_t ring_size)
{
	const struct source *first = event_setup_find(setup, ring);
	const size_t wanted = first ? first->attr.sample_stack_user : 0;
	if (wanted <= ring_size / COPIES_IN_A_RING)
		return NULL;
	const size_t size =
		setup->sampling->copy_size ?
			wanted :
			MAX(ring_size / COPIES_IN_A_RING, 4 * COPY_OVERHEAD) - COPY_OVERHEAD;
	if (size + COPY_OVERHEAD > ring_size / 2)
		return error_advise(
			error_new("a ring of %s is too small for stack copies of %zu bytes",
				  text_size(ring_size).text, size),
			"raise -m or ulimit -l, or use a smaller --call-graph dwarf,BYTES");
	if (size < wanted)
		log_note(
			"copying %zu bytes of stack, not %zu, as a ring holds only %s; raise -m or "
			"ulimit -l for deep stacks",
			size, wanted, text_size(ring_size).text);
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (source->ring == ring)
			source->attr.sample_stack_user = (uint32_t)size;
	}
	return NULL;
}

struct error *event_setup_list_events(struct event_setup *setup)
{
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (source->event < setup->events.list.count)
			continue;
		struct perf_event_attr attr = source->attr;
		if ((attr.sample_type & PERF_SAMPLE_CALLCHAIN) && !attr.sample_max_stack)
			attr.sample_max_stack = attrs_max_stack(setup->system);
		struct event *event;
		TRY(event_table_add(&setup->events, &attr, &event));
		event->is_off_cpu = !source->spec;
		event_set_name(event, source->spec ? source->spec->name : OFF_CPU_NAME);
		if (source->spec)
			event->leader = (uint32_t)source->spec->leader;
	}
	return NULL;
}

static bool is_usable(const struct event_spec *spec, void *context)
{
	struct event_setup *setup = context;
	VECTOR_FOR_EACH (variant, &spec->variants) {
		struct source source = sampling_source(setup, spec, variant, 0);
		const bool opens =
			covers_any_cpu(setup, &source) && succeeded(negotiate(setup, &source));
		closep(&source.trial_fd);
		if (opens)
			return true;
	}
	return false;
}

struct error *event_setup_list_usable(const struct perf_kernel *kernel, struct buffer *out)
{
	const struct sampling sampling = { .target.kind = TARGET_COMMAND,
					   .call_graph = CALL_GRAPH_NONE,
					   .frequency = 1 };
	struct event_setup setup = { .kernel = kernel,
				     .system = kernel->system,
				     .sampling = &sampling };
	TRY(find_features(&setup));
	event_list(kernel->system->sys, is_usable, &setup, out);
	return NULL;
}
