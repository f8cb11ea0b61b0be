#include "convert/report/diff.h"

#include <ctype.h>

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

char *function_stem(const char *name)
{
	static const char *const marks[] = { ".cold",	  ".constprop", ".isra",  ".llvm",
					     ".lto_priv", ".part",	".__uniq" };
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
			if (dot == name || !starts_with(dot, marks[i]))
				continue;
			/* Only .cold comes with no number; a Go function may be main.part. */
			const char *rest = dot + strlen(marks[i]);
			if (*rest ? *rest == '.' && isdigit((unsigned char)rest[1]) : i == 0)
				return must_strndup(name, (size_t)(dot - name));
		}
	}
	return must_strdup(name);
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
	if (!order && a->call)
		order = strcmp(a->call, b->call);
	return order ? order : strcmp(a->binary, b->binary);
}

static struct key binary_key(const struct row *row)
{
	return key_text(basename(row->binary->name), 0);
}

static struct change *add_change(struct table *changes, struct key key, const struct row *row,
				 bool is_base)
{
	struct change *change = table_ensure(changes, key);
	change->binary = row->binary->name;
	change->call = row->call;
	weight_add(is_base ? &change->base : &change->now, row->self);
	return change;
}

/* Functions of a binary that only one side has may be those of a renamed program. */
static void add_functions(struct table *functions, const struct table *binaries,
			  const struct rows *rows, bool is_base)
{
	VECTOR_FOR_EACH (row, &rows->list) {
		if (!row->self.samples)
			continue;
		const struct change *binary = table_find(binaries, binary_key(row));
		const bool by_name_alone =
			(!binary || !binary->base.samples || !binary->now.samples) &&
			strcmp(row->function, UNKNOWN_NAME) != 0;
		const struct key place = key_text(row->call ? row->call : "",
						  by_name_alone ? 0 : binary_key(row).low);
		CLEANUP(freep) char *stem = function_stem(row->function);
		struct change *change =
			add_change(functions, key_text(stem, place.low), row, is_base);
		if (!change->function)
			change->function = TAKE(stem);
	}
}

/* Frees the table. */
static struct changes sorted_changes(struct table *table)
{
	struct changes changes = { 0 };
	for (uint32_t i = 0; i < table->count; i++)
		VECTOR_PUSH(&changes.list, *(struct change *)table_value(table, i));
	VECTOR_SORT(&changes.list, largest_first);
	table_deinit(table);
	return changes;
}

static struct changes compare_functions(const struct table *binaries, const struct rows *base,
					const struct rows *now)
{
	struct table functions;
	table_init(&functions, sizeof(struct change));
	add_functions(&functions, binaries, base, true);
	add_functions(&functions, binaries, now, false);
	return sorted_changes(&functions);
}

static struct event_diff compare_events(const struct event_report *base,
					const struct event_report *now)
{
	struct table binaries;
	table_init(&binaries, sizeof(struct change));
	VECTOR_FOR_EACH (row, &base->all.binaries.list)
		add_change(&binaries, binary_key(row), row, true);
	VECTOR_FOR_EACH (row, &now->all.binaries.list)
		add_change(&binaries, binary_key(row), row, false);
	struct event_diff diff = { .base = base, .now = now };
	diff.functions = compare_functions(&binaries, &base->all.functions, &now->all.functions);
	diff.waits = compare_functions(&binaries, &base->all.waits, &now->all.waits);
	diff.binaries = sorted_changes(&binaries);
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

const struct event_diff *diff_of_event(const struct diff *diff, const struct event *event)
{
	VECTOR_FOR_EACH (candidate, &diff->events) {
		if (candidate->now->event == event)
			return candidate;
	}
	return NULL;
}

static void changes_deinit(struct changes *changes)
{
	VECTOR_FOR_EACH (change, &changes->list)
		free(change->function);
	VECTOR_FREE(&changes->list);
}

void diff_deinit(struct diff *diff)
{
	VECTOR_FOR_EACH (event, &diff->events) {
		changes_deinit(&event->binaries);
		changes_deinit(&event->functions);
		changes_deinit(&event->waits);
	}
	VECTOR_FREE(&diff->events);
}
