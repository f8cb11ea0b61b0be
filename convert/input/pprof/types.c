#include "convert/input/pprof/types.h"

#include <strings.h>

/* 0 if it is no unit of time. */
static uint64_t nanoseconds_in(const char *unit)
{
	static const struct {
		const char *name;
		uint64_t length;
	} units[] = { { "nanoseconds", 1 },
		      { "microseconds", NS_PER_US },
		      { "milliseconds", NS_PER_MS },
		      { "seconds", NS_PER_S } };
	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
		if (strcasecmp(unit, units[i].name) == 0)
			return units[i].length;
	}
	return 0;
}

static uint64_t saturating_product(uint64_t a, uint64_t b)
{
	uint64_t product;
	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static bool is_count(struct value_type type)
{
	return !*type.unit || strcmp(type.unit, "count") == 0;
}

static struct error *add_event(const struct sample_types *types, struct column *column,
			       struct event_table *events)
{
	const struct value_type type = column->type;
	const uint64_t period_unit = nanoseconds_in(types->period_type.unit);
	if (types->period_type.name && strcmp(types->period_type.name, type.name) == 0)
		column->period = saturating_product(types->period, MAX(period_unit, 1));
	/* As --weight samples writes it, a clock's values are numbers of samples. */
	const uint64_t length =
		is_count(type) && period_unit ? column->period : nanoseconds_in(type.unit);
	column->scale = MAX(length, 1);
	const struct perf_event_attr attr = {
		.type = length ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = MAX(column->period, 1),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD,
	};
	TRY(event_table_add(events, &attr, &column->event));
	/* Events are summed by their names, so a name must tell bytes from counts. */
	if (!length && starts_with(type.name, OFF_CPU_NAME))
		event_set_name(column->event, "waits");
	else if (length || is_count(type))
		event_set_name(column->event, type.name);
	else
		column->event->name = must_format("%s/%s", type.name, type.unit);
	column->event->counts_other_time =
		length && !starts_with(type.name, "cpu") && !strstr(type.name, "-clock");
	return NULL;
}

struct error *sample_types_add_events(struct sample_types *types, struct recording *recording)
{
	VECTOR_FOR_EACH (column, &types->columns) {
		const bool counts_next = types->columns.count == 2 &&
					 column == types->columns.items &&
					 strcmp(column->type.name, "samples") == 0;
		if (!counts_next)
			TRY(add_event(types, column, &recording->events));
	}
	return NULL;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		const uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

void sample_types_add_values(struct sample_types *types, const uint64_t *values,
			     struct aggregate *aggregate)
{
	uint64_t count = 0;
	VECTOR_FOR_EACH (column, &types->columns) {
		const uint64_t value = *values++;
		if (!column->event)
			count = value;
		if (!column->event || (!value && !count))
			continue;
		const uint64_t period = saturating_product(value, column->scale);
		column->divisor = common_divisor(period, column->divisor);
		VECTOR_PUSH(&aggregate->samples,
			    (struct aggregate_sample){ column->event->index,
						       (uint32_t)aggregate->stacks.count - 1, count,
						       period });
	}
}

void sample_types_count(const struct sample_types *types, struct recording *recording)
{
	if (!types->columns.count || !types->columns.items[0].event)
		return;
	VECTOR_FOR_EACH (sample, &recording->aggregate.samples) {
		const struct column *column = &types->columns.items[sample->event];
		uint64_t period = column->period;
		/* Only one event's period is stated, but a clock's shows in its values. */
		if (!period && event_counts_time(column->event) && !event_is_waits(column->event) &&
		    column->divisor >= 10 * NS_PER_US)
			period = column->divisor;
		recording->estimates_counts |= !period || column->divisor % period;
		sample->count =
			period ? MAX(saturating_add(sample->period, period / 2) / period, 1) : 1;
	}
}
