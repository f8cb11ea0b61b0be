#include "record/perf/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/perf/kernel/open_errors.h"

/* For the output, /proc and a few binaries. */
#define SPARE_DESCRIPTORS 32

/* The group that is being opened on one CPU. */
struct group {
	size_t first_event;
	int fd;
};

void counters_init(struct counters *counters, struct event_setup *setup, struct rings *rings)
{
	*counters = (struct counters){ .setup = setup, .rings = rings, .expected_targets = 1 };
	table_init(&counters->refused, 0);
	table_init(&counters->twin_ids, 0);
	table_init(&counters->doubled_ids, 0);
}

void counters_deinit(struct counters *counters)
{
	VECTOR_FOR_EACH (counter, &counters->list)
		closep(&counter->fd);
	VECTOR_FREE(&counters->list);
	VECTOR_FREE(&counters->by_cpu);
	table_deinit(&counters->refused);
	table_deinit(&counters->twin_ids);
	table_deinit(&counters->doubled_ids);
}

size_t counters_descriptors(const struct event_setup *setup, size_t targets)
{
	size_t count = RING_KINDS * setup->system->all_cpus.count + SPARE_DESCRIPTORS;
	VECTOR_FOR_EACH (source, &setup->sources) {
		VECTOR_FOR_EACH (cpu, &setup->system->all_cpus) {
			if (event_setup_covers(setup, source, *cpu))
				count += source->is_by_cpu ? 1 : targets;
		}
	}
	return count;
}

/*
 * A task that forks while its counter is turned on can hand on a copy that stays off, and so can
 * that copy. Where tasks run before sampling starts, counters are therefore on from the first, and
 * start by getting their ring: until then the kernel drops the records of every copy.
 */
static bool starts_by_ring(const struct event_setup *setup, const struct source *source)
{
	const struct sampling *sampling = setup->sampling;
	return source->ring != RING_SIDEBAND && !source->twin &&
	       (sampling->target.kind == TARGET_ATTACHED ||
		(sampling->target.kind == TARGET_COMMAND && sampling->delay));
}

static struct error *give_ring(const struct perf_kernel *kernel, const struct counter *counter)
{
	if (kernel->ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)counter->ring_fd) < 0)
		return error_from_errno(errno, "cannot connect a counter to its ring");
	return NULL;
}

/* Gives a counter that was opened late the id of an earlier one, of its own CPU if there is one. */
static void borrow_id(struct counters *counters, struct counter *counter)
{
	struct id_alias alias = { .own = counter->id };
	for (const struct counter *other = counters->list.items; other < counter; other++) {
		if (other->source->event == counter->source->event &&
		    other->source->twin == counter->source->twin &&
		    (!alias.listed ||
		     (other->source == counter->source && other->cpu == counter->cpu)))
			alias.listed = other->id;
	}
	counter->id = alias.listed;
	if (counter->source->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		rings_add_alias(counters->rings, counter->ring_fd, alias);
}

static struct error *connect_counter(struct counters *counters, struct counter *counter)
{
	const struct perf_kernel *kernel = counters->setup->kernel;
	struct event_table *events = &counters->setup->events;
	if (!starts_by_ring(counters->setup, counter->source))
		TRY(give_ring(kernel, counter));
	if (kernel->ioctl(counter->fd, PERF_EVENT_IOC_ID, (uintptr_t)&counter->id) < 0)
		return error_from_errno(errno, "cannot read a counter's id");
	if (counters->is_reopening) {
		borrow_id(counters, counter);
		return NULL;
	}
	if (counter->source->twin)
		table_intern(&counters->twin_ids, key_number(counter->id));
	return event_table_add_id(events, events->list.items[counter->source->event], counter->id);
}

static struct error *explain(const struct counters *counters, const struct attempt *attempt)
{
	if (attempt->errnum == ESRCH)
		return error_from_errno(ESRCH, "cannot record thread %d", attempt->target.id);
	if (attempt->errnum == EMFILE)
		return open_error_of_descriptors(counters_descriptors(
			counters->setup, MAX(counters->expected_targets, counters->target_count)));
	return open_error_explain(counters->setup->kernel, attempt);
}

static bool is_by_cpu(struct counter_target target)
{
	return target.is_cgroup || target.id == TARGET_ALL.id;
}

/* A refusal that may be this CPU's alone is left in `*refusal`; any other is returned. */
static struct error *open_one(struct counters *counters, const struct source *source,
			      struct attempt attempt, bool from_exec, struct group *group,
			      struct error **refusal)
{
	const int ring_fd = rings_fd(counters->rings, source->ring, attempt.cpu);
	if (ring_fd < 0)
		return NULL;
	const size_t first_event = source->spec ? source->spec->leader : SIZE_MAX;
	if (!source->spec || source->twin || first_event != group->first_event)
		*group = (struct group){ first_event, -1 };
	struct perf_event_attr attr = source->attr;
	attr.disabled = group->fd < 0 && source->ring != RING_SIDEBAND &&
			!starts_by_ring(counters->setup, source);
	attr.enable_on_exec = attr.disabled && from_exec && !source->twin;
	const struct counter counter = {
		.fd = perf_kernel_open(counters->setup->kernel, &attr, attempt.target, attempt.cpu,
				       group->fd),
		.ring_fd = ring_fd,
		.cpu = attempt.cpu,
		.is_by_cpu = is_by_cpu(attempt.target),
		.source = source,
		.target_number = counters->target_count,
		.is_leader = group->fd < 0,
	};
	if (counter.fd >= 0) {
		VECTOR_PUSH(&counters->list, counter);
		group->fd = counter.is_leader ? counter.fd : group->fd;
		return connect_counter(counters, &counters->list.items[counters->list.count - 1]);
	}
	const int errnum = attempt.errnum = errno;
	attempt.spec = source->spec;
	attempt.attr = &attr;
	attempt.in_group = !counter.is_leader;
	struct error *err = explain(counters, &attempt);
	const bool is_local = errnum == ENODEV || errnum == ENOENT || errnum == EOPNOTSUPP ||
			      errnum == EINVAL || errnum == EBUSY;
	if (!is_local || (!source->spec && errnum != ENODEV))
		return err;
	*refusal = err;
	return NULL;
}

static bool has_counter(const struct counters *counters, size_t from, const struct source *source)
{
	for (size_t i = from; i < counters->list.count; i++) {
		const struct source *opened = counters->list.items[i].source;
		if (opened->event == source->event && opened->ring == source->ring &&
		    opened->twin == source->twin)
			return true;
	}
	return false;
}

/* What one CPU refused. */
struct miss {
	const struct source *source;
	int cpu;
	struct error *reason;
};

struct misses {
	VECTOR(struct miss) list;
};

static void misses_deinit(struct misses *misses)
{
	VECTOR_FOR_EACH (miss, &misses->list)
		error_destroy(miss->reason);
	VECTOR_FREE(&misses->list);
}

/* An event that no CPU took is a failure; one that some did gets a note, once. */
static struct error *judge_misses(struct counters *counters, struct misses *misses, size_t from)
{
	VECTOR_FOR_EACH (miss, &misses->list) {
		if (!has_counter(counters, from, miss->source))
			return TAKE(miss->reason);
	}
	VECTOR_FOR_EACH (miss, &misses->list) {
		const struct key key = key_pair((uintptr_t)miss->source, (uint64_t)miss->cpu);
		if (miss->source->spec && system_was_online(counters->setup->system, miss->cpu) &&
		    table_insert(&counters->refused, key))
			log_note("CPU %d is left out: %s", miss->cpu, miss->reason->message);
	}
	return NULL;
}

static enum counter_set set_of(const struct source *source)
{
	if (source->is_by_cpu)
		return COUNT_BY_CPU;
	return source->ring == RING_SIDEBAND ? COUNT_SIDEBAND : COUNT_SAMPLES;
}

static struct error *open_on_cpu(struct counters *counters, struct opening opening, int cpu,
				 struct misses *misses)
{
	struct group group = { SIZE_MAX, -1 };
	VECTOR_FOR_EACH (source, &counters->setup->sources) {
		if (!(opening.set & set_of(source)) ||
		    !event_setup_covers(counters->setup, source, cpu))
			continue;
		struct miss miss = { source, cpu, NULL };
		TRY(open_one(counters, source,
			     (struct attempt){ .target = opening.target, .cpu = cpu },
			     opening.set & COUNT_FROM_EXEC, &group, &miss.reason));
		if (miss.reason)
			VECTOR_PUSH(&misses->list, miss);
	}
	return NULL;
}

/* A task's counter opens on an offline CPU too, and counts once that is online. */
static struct error *open_set(struct counters *counters, struct counter_target target, unsigned set)
{
	const size_t from = counters->list.count;
	CLEANUP(misses_deinit) struct misses misses = { 0 };
	VECTOR_FOR_EACH (cpu, &counters->setup->system->all_cpus)
		TRY(open_on_cpu(counters, (struct opening){ target, set }, *cpu, &misses));
	return judge_misses(counters, &misses, from);
}

/* A task that is forked meanwhile inherits a part, which must not be samples without sideband. */
struct error *counters_open(struct counters *counters, struct counter_target target, unsigned set)
{
	counters->target_count += set != COUNT_BY_CPU;
	if (is_by_cpu(target))
		VECTOR_PUSH(&counters->by_cpu, (struct opening){ target, set });
	TRY(open_set(counters, target, set & COUNT_SIDEBAND));
	return open_set(counters, target, set & ~(unsigned)COUNT_SIDEBAND);
}

/* The value's `lost` is what has been lost since the last read. */
static struct read_value read_counter(struct counter *counter)
{
	uint64_t words[4];
	const ssize_t size = read(counter->fd, words, sizeof(words));
	struct read_value value;
	if (size <= 0 ||
	    !sample_read_value(counter->source->attr.read_format,
			       (struct span){ (uint8_t *)words, (size_t)size }, 0, &value))
		return (struct read_value){ 0 };
	value.lost -= counter->lost;
	counter->lost += value.lost;
	return value;
}

static void control(const struct counters *counters, const struct counter *counter,
		    unsigned long request)
{
	if (counter->is_leader && counter->source->ring != RING_SIDEBAND)
		counters->setup->kernel->ioctl(counter->fd, request, 0);
}

struct error *counters_start(struct counters *counters)
{
	VECTOR_FOR_EACH (counter, &counters->list) {
		const struct read_value value = starts_by_ring(counters->setup, counter->source) ?
							read_counter(counter) :
							(struct read_value){ 0 };
		counter->enabled_before = value.time_enabled;
		counter->running_before = value.time_running;
	}
	counters->has_started = true;
	VECTOR_FOR_EACH (counter, &counters->list) {
		if (starts_by_ring(counters->setup, counter->source))
			TRY(give_ring(counters->setup->kernel, counter));
		else if (!counter->source->twin)
			control(counters, counter, PERF_EVENT_IOC_ENABLE);
	}
	return NULL;
}

static struct error *reopen_all(struct counters *counters, int cpu)
{
	CLEANUP(misses_deinit) struct misses misses = { 0 };
	VECTOR_FOR_EACH (opening, &counters->by_cpu)
		TRY(open_on_cpu(counters, *opening, cpu, &misses));
	return misses.list.count ? TAKE(misses.list.items[0].reason) : NULL;
}

struct error *counters_reopen(struct counters *counters, int cpu)
{
	VECTOR_FOR_EACH (counter, &counters->list) {
		if (counter->is_by_cpu && counter->cpu == cpu) {
			closep(&counter->fd);
			counter->fd = -1;
		}
	}
	const size_t from = counters->list.count;
	counters->is_reopening = true;
	struct error *err = reopen_all(counters, cpu);
	counters->is_reopening = false;
	for (size_t i = from; i < counters->list.count; i++) {
		const struct counter *counter = &counters->list.items[i];
		if (counter->source->twin ? counters->uses_twins : counters->has_started)
			control(counters, counter, PERF_EVENT_IOC_ENABLE);
	}
	return err;
}

void counters_stop(const struct counters *counters)
{
	VECTOR_FOR_EACH (counter, &counters->list)
		control(counters, counter, PERF_EVENT_IOC_DISABLE);
}

void counters_use_twins(struct counters *counters, bool uses_twins)
{
	if (uses_twins != counters->uses_twins)
		counters_read_totals(counters);
	counters->uses_twins = uses_twins;
	VECTOR_FOR_EACH (counter, &counters->list) {
		if (counter->source->twin)
			control(counters, counter,
				uses_twins ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
	}
}

/* How far one event's times have been added up. */
struct tally {
	uint32_t target_number;
	uint64_t enabled;     /* The longest of that target's counters. */
	size_t counter_count; /* Of that target. */
};

/* A thread's counter on one CPU is "enabled" while the thread runs on any, so those overlap. */
static void add_times(struct event_totals *totals, struct tally *tally,
		      const struct counter *counter, const struct read_value *value, bool overlap)
{
	if (!overlap || tally->target_number != counter->target_number)
		*tally = (struct tally){ .target_number = counter->target_number };
	tally->counter_count++;
	if (value->time_enabled > tally->enabled) {
		totals->time_enabled += value->time_enabled - tally->enabled;
		tally->enabled = value->time_enabled;
	}
	totals->time_running += value->time_running;
}

static void settle_times(struct event *event, const struct event_setup *setup, bool is_partial)
{
	struct event_totals *totals = &event->totals;
	const bool can_multiplex =
		!event->is_off_cpu && setup->specs.list.items[event->index].needs_pmu;
	if (is_partial)
		totals->time_running = 0;
	/* Counters are turned on and read one after another, which accounts for a little. */
	if (is_partial || !can_multiplex || totals->time_running >= totals->time_enabled / 100 * 99)
		totals->time_enabled = totals->time_running;
}

void counters_read_totals(struct counters *counters)
{
	const struct event_setup *setup = counters->setup;
	const bool per_thread = setup->sampling->target.kind != TARGET_SYSTEM;
	CLEANUP(freep) struct tally *tallies =
		must_calloc(setup->events.list.count, sizeof(*tallies));
	VECTOR_FOR_EACH (event, &setup->events.list)
		(*event)->totals.time_enabled = (*event)->totals.time_running = 0;
	CLEANUP(freep) bool *is_doubled = must_calloc(counters->target_count + 1, sizeof(bool));
	VECTOR_FOR_EACH (counter, &counters->list)
		is_doubled[counter->target_number] |=
			table_find(&counters->doubled_ids, key_number(counter->id)) != NULL;
	VECTOR_FOR_EACH (counter, &counters->list) {
		if (counter->source->ring == RING_SIDEBAND ||
		    (starts_by_ring(setup, counter->source) && !counters->has_started))
			continue;
		const uint32_t index = counter->source->event;
		struct event_totals *totals = &setup->events.list.items[index]->totals;
		struct read_value value = read_counter(counter);
		const bool is_twin = counter->source->twin;
		/* Samples that we would have left out are no loss. */
		if (index || is_twin == counters->uses_twins)
			totals->lost += value.lost;
		value.time_enabled -= MIN(value.time_enabled, counter->enabled_before);
		value.time_running -= MIN(value.time_running, counter->running_before);
		if (counter->source->ring == RING_SAMPLES && !is_twin &&
		    !is_doubled[counter->target_number])
			add_times(totals, &tallies[index], counter, &value, per_thread);
	}
	/* Time on a CPU that has no counter cannot be told from time lost to multiplexing. */
	VECTOR_FOR_EACH (event, &setup->events.list)
		settle_times(*event, setup,
			     per_thread && tallies[(*event)->index].counter_count <
						   setup->system->cpus.count);
}

bool counters_may_have_lost_sideband(struct counters *counters)
{
	bool has_lost = !(counters->setup->features & HAS_LOST_COUNT);
	VECTOR_FOR_EACH (counter, &counters->list) {
		if (counter->source->ring == RING_SIDEBAND)
			has_lost |= read_counter(counter).lost > 0;
	}
	return has_lost;
}
