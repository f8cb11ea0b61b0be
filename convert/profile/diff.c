#include "convert/profile/diff.h"

#define NOISE_DEVIATIONS 3

/* A count of n samples varies by its root, and each stands for an equal part of the period. */
static double variance(const struct event *event, struct weight weight)
{
	if (!weight.samples || weight_is_exact(event, weight))
		return 0;
	return (double)weight.period * (double)weight.period / (double)weight.samples;
}

bool change_is_noise(const struct event *event, struct weight base, struct weight now)
{
	const double growth = (double)now.period - (double)base.period;
	return growth * growth <=
	       NOISE_DEVIATIONS * NOISE_DEVIATIONS * (variance(event, base) + variance(event, now));
}

static uint64_t size_of(const struct change *change)
{
	return MAX(change->base.period, change->now.period) -
	       MIN(change->base.period, change->now.period);
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	int order = COMPARE(size_of(b), size_of(a));
	if (!order && a->function)
		order = strcmp(a->function, b->function);
	return order ? order : strcmp(a->binary, b->binary);
}

static struct key binary_key(const struct row *row)
{
	return key_text(basename(row->binary->name), 0);
}

static void add_change(struct table *changes, struct key key, const struct row *row, bool is_base)
{
	struct change *change = table_ensure(changes, key);
	change->binary = row->binary->name;
	change->function = row->function;
	weight_add(is_base ? &change->base : &change->now, row->self);
}

/* Functions of a binary that only one side has may be those of a renamed program. */
static void add_functions(struct table *functions, const struct table *binaries,
			  const struct rows *rows, bool is_base)
{
	VECTOR_FOR_EACH (row, &rows->list) {
		if (!row->self.samples)
			continue;
		const struct change *binary = table_find(binaries, binary_key(row));
		const bool by_name_alone = (!binary->base.samples || !binary->now.samples) &&
					   strcmp(row->function, UNKNOWN_NAME) != 0;
		add_change(functions,
			   key_text(row->function, by_name_alone ? 0 : binary_key(row).low), row,
			   is_base);
	}
}

static void take_sorted(struct table *table, struct changes *changes)
{
	for (uint32_t i = 0; i < table->count; i++)
		VECTOR_PUSH(&changes->list, *(struct change *)table_value(table, i));
	VECTOR_SORT(&changes->list, largest_first);
	table_deinit(table);
}

static struct event_diff compare_events(const struct event_report *base,
					const struct event_report *now)
{
	struct table binaries, functions;
	table_init(&binaries, sizeof(struct change));
	table_init(&functions, sizeof(struct change));
	VECTOR_FOR_EACH (row, &base->all.binaries.list)
		add_change(&binaries, binary_key(row), row, true);
	VECTOR_FOR_EACH (row, &now->all.binaries.list)
		add_change(&binaries, binary_key(row), row, false);
	add_functions(&functions, &binaries, &base->all.functions, true);
	add_functions(&functions, &binaries, &now->all.functions, false);
	struct event_diff diff = { .base = base, .now = now };
	take_sorted(&binaries, &diff.binaries);
	take_sorted(&functions, &diff.functions);
	return diff;
}

static const struct event_report *counterpart(const struct report *base, const struct event *event)
{
	const struct event_report *found = NULL;
	VECTOR_FOR_EACH (candidate, &base->events) {
		const char *name = candidate->event->name;
		if (strcmp(name, event->name) == 0)
			return candidate;
		if (!found && (event_name_matches(name, event->name) ||
			       event_name_matches(event->name, name)))
			found = candidate;
	}
	return found;
}

struct error *diff_build(struct diff *diff, const char *base_name, const struct report *base,
			 const struct report *now)
{
	*diff = (struct diff){ .base_name = base_name };
	VECTOR_FOR_EACH (event, &now->events) {
		const struct event_report *before = counterpart(base, event->event);
		if (before)
			VECTOR_PUSH(&diff->events, compare_events(before, event));
	}
	if (diff->events.count || !now->events.count)
		return NULL;
	return error_advise(
		error_new("--diff: %s has no event in common with the input (%s against %s)",
			  base_name,
			  base->events.count ? base->events.items[0].event->name : "none",
			  now->events.items[0].event->name),
		"record both with the same -e");
}

void diff_deinit(struct diff *diff)
{
	VECTOR_FOR_EACH (event, &diff->events) {
		VECTOR_FREE(&event->binaries.list);
		VECTOR_FREE(&event->functions.list);
	}
	VECTOR_FREE(&diff->events);
}
