#include "record/plan.h"

#include <errno.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/attrs.h"
#include "record/refusal.h"
#include "record/registers.h"

/* Room for the other fields of a sample. */
#define DUMP_OVERHEAD ((size_t)512)

bool plan_covers(const struct plan *plan, const struct source *source, int cpu)
{
	const struct number_list *chosen = &plan->options->cpus;
	if (source->ring == RING_SIDEBAND)
		return true;
	if (chosen->ranges.count && !number_list_has(chosen, (uint32_t)cpu))
		return false;
	return !source->cpus || !source->cpus->ranges.count ||
	       number_list_has(source->cpus, (uint32_t)cpu);
}

/* Opens the source on the first CPU that takes it. If none does, `attempt` tells why. */
static bool try_source(const struct plan *plan, struct source *source, struct attempt *attempt)
{
	*attempt = (struct attempt){
		.spec = source->spec,
		.attr = &source->attr,
		.target = plan->options->target == TARGET_SYSTEM ? TARGET_ALL : TARGET_SELF,
	};
	VECTOR_FOR_EACH (cpu, &plan->machine->cpus) {
		if (!plan_covers(plan, source, *cpu))
			continue;
		const int fd = machine_open_counter(plan->machine, &source->attr, attempt->target,
						    *cpu, -1);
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

static struct source sampling_source(const struct plan *plan, const struct event_spec *spec,
				     const struct event_variant *variant, size_t event)
{
	struct source source = new_source(RING_SAMPLES, event, attrs_sampling(plan, spec, variant));
	source.spec = spec;
	source.cpus = &variant->cpus;
	return source;
}

/* Drops the newest feature until the kernel takes an event that has all the others. */
static struct error *find_features(struct plan *plan)
{
	for (plan->features = HAS_ALL;; plan->features &= plan->features - 1) {
		struct source trial = new_source(RING_SIDEBAND, 0, attrs_sideband(plan));
		trial.attr.inherit = trial.attr.inherit_thread =
			plan->options->no_inherit && (plan->features & HAS_INHERIT_THREAD);
		trial.attr.sample_max_stack = (plan->features & HAS_MAX_STACK) != 0;
		struct attempt attempt;
		if (try_source(plan, &trial, &attempt))
			return NULL;
		if (!plan->features || (attempt.errnum != EINVAL && attempt.errnum != E2BIG))
			return refusal_explain(plan->machine, &attempt);
	}
}

/* Some PMUs cannot tell a guest from its host, and others cannot count in a guest. */
static bool try_both_guest_modes(const struct plan *plan, struct source *source,
				 struct attempt *attempt)
{
	if (try_source(plan, source, attempt))
		return true;
	if (source->spec->has_guest_mode ||
	    (attempt->errnum != EINVAL && attempt->errnum != EOPNOTSUPP))
		return false;
	struct attempt second;
	source->attr.exclude_guest ^= 1;
	if (try_source(plan, source, &second))
		return true;
	source->attr.exclude_guest ^= 1;
	return false;
}

/* Gives up what the user did not insist on, until the source opens. */
static struct error *negotiate(struct plan *plan, struct source *source)
{
	const struct event_spec *spec = source->spec;
	struct perf_event_attr *attr = &source->attr;
	bool is_confined = false;
	for (struct attempt attempt; !try_both_guest_modes(plan, source, &attempt);) {
		const bool is_denied = attempt.errnum == EACCES || attempt.errnum == EPERM;
		if (is_denied && !attr->exclude_kernel && !spec->has_privilege) {
			attrs_confine_to_user(attr);
			is_confined = true;
		} else if (!is_denied && spec->most_precise && attr->precise_ip) {
			attr->precise_ip--;
		} else {
			return refusal_explain(plan->machine, &attempt);
		}
	}
	if (is_confined && spec->only_in_kernel)
		return refusal_of_kernel_event(plan->machine, spec->name);
	plan->is_confined |= is_confined;
	return NULL;
}

static bool covers_any_cpu(const struct plan *plan, const struct source *source)
{
	VECTOR_FOR_EACH (cpu, &plan->machine->cpus) {
		if (plan_covers(plan, source, *cpu))
			return true;
	}
	return false;
}

/* An event is usable if one kind of core takes it; the others' CPUs are named on opening. */
static struct error *add_event(struct plan *plan, const struct event_spec *spec, size_t index)
{
	const size_t before = plan->sources.count;
	CLEANUP(error_destroyp) struct error *refusal = NULL;
	VECTOR_FOR_EACH (variant, &spec->variants) {
		struct source source = sampling_source(plan, spec, variant, index);
		if (!covers_any_cpu(plan, &source))
			continue;
		struct error *err = negotiate(plan, &source);
		if (!err)
			VECTOR_PUSH(&plan->sources, source);
		refusal = error_first(refusal, err);
	}
	if (plan->sources.count == before)
		return refusal ?
			       TAKE(refusal) :
			       error_new("%s does not count on any of the chosen CPUs", spec->name);
	if (refusal)
		log_note("one kind of core is left out: %s", refusal->message);
	if (spec->only_in_kernel && plan->sources.items[before].attr.exclude_kernel)
		log_note("%s leaves out the kernel, the only place where it fires", spec->name);
	return NULL;
}

static struct error *add_events(struct plan *plan)
{
	for (size_t i = 0; i < plan->specs.list.count; i++)
		TRY(add_event(plan, &plan->specs.list.items[i], i));
	return NULL;
}

static struct error *add_only_event(struct plan *plan, const char *name)
{
	event_specs_deinit(&plan->specs);
	plan->specs = (struct event_specs){ 0 };
	TRY(event_specs_parse(&plan->specs, plan->machine->sys, name));
	return add_events(plan);
}

static struct error *add_default_event(struct plan *plan)
{
	const bool has_pmu = event_has_core_pmu(plan->machine->sys);
	if (plan->options->branch_any && !has_pmu)
		return error_advise(
			error_new("this machine has no PMU, so it records no branch stacks"),
			"-b needs a CPU with LBR, BRS or BRBE; -g records call stacks");
	CLEANUP(error_destroyp) struct error *err =
		has_pmu ? add_only_event(plan, "cycles") :
			  error_new("this machine has no hardware counters");
	if (!err || plan->options->branch_any)
		return TAKE(err);
	TRY(add_only_event(plan, "cpu-clock"));
	log_note("sampling cpu-clock, not cycles: %s", err->message);
	return NULL;
}

/* Without the store, the same attr would open and sample something else. */
static struct error *add_branch_trace(struct plan *plan)
{
	if (!machine_cpu_has_flag(plan->machine, "bts"))
		return error_advise(error_new("this CPU has no branch trace store (BTS)"),
				    "--branch-trace needs an Intel CPU with the bts flag in "
				    "/proc/cpuinfo, which virtual machines rarely pass on");
	return add_only_event(plan, "branches:u");
}

static struct error *add_chosen_events(struct plan *plan)
{
	if (plan->options->branch_trace)
		return add_branch_trace(plan);
	if (!plan->options->events.count)
		return add_default_event(plan);
	VECTOR_FOR_EACH (text, &plan->options->events)
		TRY(event_specs_parse(&plan->specs, plan->machine->sys, *text));
	return add_events(plan);
}

static void add_off_cpu(struct plan *plan)
{
	const size_t event = plan->specs.list.count;
	struct source stacks = new_source(RING_WAIT_STACKS, event, attrs_wait_stacks(plan));
	struct attempt attempt;
	if (plan->options->call_graph != CALL_GRAPH_NONE && try_source(plan, &stacks, &attempt))
		VECTOR_PUSH(&plan->sources, stacks);
	VECTOR_PUSH(&plan->sources, new_source(RING_SWITCHES, event, attrs_switches(plan)));
}

static struct error *check_chosen_cpus(const struct plan *plan)
{
	VECTOR_FOR_EACH (range, &plan->options->cpus.ranges) {
		size_t online = 0;
		VECTOR_FOR_EACH (cpu, &plan->machine->cpus)
			online += (uint32_t)*cpu >= range->first && (uint32_t)*cpu <= range->last;
		if (online)
			continue;
		CLEANUP(freep) char *list =
			io_read_value("%s/devices/system/cpu/online", plan->machine->sys);
		return error_advise(error_new("CPU %u is offline or does not exist", range->first),
				    "choose among %s", list ? list : "those that are online");
	}
	return NULL;
}

struct error *plan_init(struct plan *plan, const struct machine *machine,
			const struct options *options)
{
	*plan = (struct plan){ .machine = machine, .options = options };
	event_table_init(&plan->events);
	if (options->call_graph == CALL_GRAPH_DWARF && !USER_REGISTERS)
		return error_advise(error_new("kprof cannot unwind stack dumps of this CPU"),
				    "use --call-graph fp");
	TRY(check_chosen_cpus(plan));
	TRY(find_features(plan));
	TRY(add_chosen_events(plan));
	if (options->off_cpu)
		add_off_cpu(plan);
	VECTOR_PUSH(&plan->sources, new_source(RING_SIDEBAND, 0, attrs_sideband(plan)));
	if (plan->is_confined)
		log_note("sampling user space only, as kernel.perf_event_paranoid is %ld; sudo or "
			 "CAP_PERFMON adds the kernel",
			 machine_setting(machine, "paranoid", 0));
	if (options->no_inherit && !(plan->features & HAS_INHERIT_THREAD))
		log_note("before Linux 5.13, --no-inherit leaves out new threads too");
	return NULL;
}

void plan_deinit(struct plan *plan)
{
	VECTOR_FOR_EACH (source, &plan->sources)
		closep(&source->trial_fd);
	VECTOR_FREE(&plan->sources);
	event_specs_deinit(&plan->specs);
	event_table_deinit(&plan->events);
}

const struct source *plan_find(const struct plan *plan, enum ring_kind ring)
{
	VECTOR_FOR_EACH (source, &plan->sources) {
		if (source->ring == ring)
			return source;
	}
	return NULL;
}

bool plan_samples_kernel(const struct plan *plan)
{
	VECTOR_FOR_EACH (source, &plan->sources) {
		if (!source->attr.exclude_kernel)
			return true;
	}
	return false;
}

struct error *plan_fit_dumps(struct plan *plan, enum ring_kind ring, size_t ring_size)
{
	const struct source *first = plan_find(plan, ring);
	const size_t wanted = first ? first->attr.sample_stack_user : 0;
	if (wanted <= ring_size / DUMPS_IN_A_RING)
		return NULL;
	const size_t size =
		plan->options->dump_size ?
			wanted :
			MAX(ring_size / DUMPS_IN_A_RING, 4 * DUMP_OVERHEAD) - DUMP_OVERHEAD;
	if (size + DUMP_OVERHEAD > ring_size / 2)
		return error_advise(
			error_new("a ring of %s is too small for stack dumps of %zu bytes",
				  text_size(ring_size).text, size),
			"raise -m or ulimit -l, or use a smaller --call-graph dwarf,BYTES");
	if (size < wanted)
		log_note(
			"dumping %zu bytes of stack, not %zu, as a ring holds only %s; raise -m or "
			"ulimit -l for deep stacks",
			size, wanted, text_size(ring_size).text);
	VECTOR_FOR_EACH (source, &plan->sources) {
		if (source->ring == ring)
			source->attr.sample_stack_user = (uint32_t)size;
	}
	return NULL;
}

struct error *plan_list_events(struct plan *plan)
{
	VECTOR_FOR_EACH (source, &plan->sources) {
		if (source->event < plan->events.list.count)
			continue;
		struct perf_event_attr attr = source->attr;
		if ((attr.sample_type & PERF_SAMPLE_CALLCHAIN) && !attr.sample_max_stack)
			attr.sample_max_stack = attrs_max_stack(plan->machine);
		struct event *event;
		TRY(event_table_add(&plan->events, &attr, &event));
		event->is_off_cpu = !source->spec;
		event_set_name(event, source->spec ? source->spec->name : OFF_CPU_NAME);
		if (source->spec)
			event->leader = (uint32_t)source->spec->leader;
	}
	return NULL;
}

static bool is_usable(const struct event_spec *spec, void *context)
{
	struct plan *plan = context;
	VECTOR_FOR_EACH (variant, &spec->variants) {
		struct source source = sampling_source(plan, spec, variant, 0);
		const bool opens =
			covers_any_cpu(plan, &source) && succeeded(negotiate(plan, &source));
		closep(&source.trial_fd);
		if (opens)
			return true;
	}
	return false;
}

struct error *plan_list_usable(const struct machine *machine, struct buffer *out)
{
	const struct options options = { .target = TARGET_COMMAND,
					 .call_graph = CALL_GRAPH_NONE,
					 .frequency = 1 };
	struct plan plan = { .machine = machine, .options = &options };
	TRY(find_features(&plan));
	event_list(machine->sys, is_usable, &plan, out);
	return NULL;
}
