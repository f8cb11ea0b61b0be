#include "convert/report/diff.h"

#include "convert/report/notes.h"
#include "libutil/text.h"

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

static uint64_t distance(struct weight base, struct weight now)
{
	return MAX(base.period, now.period) - MIN(base.period, now.period);
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	const uint64_t sizes[] = { distance(a->base, a->now), distance(b->base, b->now) };
	if (sizes[0] != sizes[1])
		return COMPARE(sizes[1], sizes[0]);
	const char *const texts[][2] = { { a->function, b->function },
					 { a->qualifier, b->qualifier },
					 { a->call, b->call },
					 { a->binary, b->binary },
					 { a->file, b->file } };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const int order = compare_text(texts[i][0], texts[i][1]);
		if (order)
			return order;
	}
	return COMPARE(a->line, b->line);
}

int change_largest_total_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	const uint64_t sizes[] = { distance(a->base_total, a->now_total),
				   distance(b->base_total, b->now_total) };
	return sizes[0] != sizes[1] ? COMPARE(sizes[1], sizes[0]) : largest_first(a, b);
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

static struct key key_of_row(const struct match *match, const struct row *row)
{
	if (!row->function)
		return match_binary(match, row->binary);
	const char *place = row->call ? row->call : row->file ? basename(row->file) : "";
	return key_text(place, match_name(match, row->binary, row->function).low + row->line);
}

/* Of binaries, lines or waits. */
static struct changes compare_rows(const struct match *match, const struct rows *base,
				   const struct rows *now)
{
	struct table changes;
	table_init(&changes, sizeof(struct change));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		VECTOR_FOR_EACH (row, &(side == SIDE_BASE ? base : now)->list) {
			struct change *change = table_ensure(&changes, key_of_row(match, row));
			if (!row->function && change->binary &&
			    strcmp(basename(change->binary), basename(row->binary->name)) != 0)
				change->base_binary = change->binary;
			if (row->function && !change->function)
				change->function = function_stem(row->function);
			change->binary = row->binary->name;
			change->call = row->call;
			change->file = row->file;
			change->line = row->line;
			weight_add(side == SIDE_BASE ? &change->base : &change->now, row->self);
		}
	}
	return sorted_changes(&changes);
}

struct function_sums {
	const struct diff *diff;
	struct table functions, inlined; /* struct change, by the matched function. */
	uint32_t *last_bucket; /* By the same, plus one: the last that added to its total. */
	bool has_totals;
	enum side side;
	const struct counted *input;
};

static struct change *change_of(const struct function_sums *sums, struct table *changes,
				uint32_t function)
{
	const struct match *match = &sums->diff->match;
	const uint32_t index = match_function(match, sums->side, function);
	const struct matched_function *matched = table_value(&match->functions, index);
	struct change *change = table_ensure(changes, key_number(index));
	if (!change->function)
		*change = (struct change){
			.binary = matched->binary,
			.function = must_strdup(matched->name),
			.qualifier = matched->qualifier,
			.is_in_kernel = binary_is_in_kernel(
				names_function(sums->input->names, function)->binary)
		};
	return change;
}

static void add_self(const struct function_sums *sums, struct table *changes, uint32_t function,
		     struct weight weight)
{
	struct change *change = change_of(sums, changes, function);
	weight_add(sums->side == SIDE_BASE ? &change->base : &change->now, weight);
}

static void add_total(struct function_sums *sums, uint32_t function, struct weight weight,
		      uint32_t bucket)
{
	uint32_t *last =
		&sums->last_bucket[match_function(&sums->diff->match, sums->side, function)];
	if (*last == bucket + 1)
		return;
	*last = bucket + 1;
	struct change *change = change_of(sums, &sums->functions, function);
	weight_add(sums->side == SIDE_BASE ? &change->base_total : &change->now_total, weight);
}

static void add_bucket(struct function_sums *sums, const struct bucket *bucket, uint32_t index)
{
	struct names *names = sums->input->names;
	struct profile_stack stack = bucket->stack;
	add_self(sums, &sums->functions, names_function_of(names, stack.leaf), bucket->weight);
	if (sums->diff->with_inlined && names_frames_of(names, stack.leaf).count > 1)
		add_self(sums, &sums->inlined, names_frames_of(names, stack.leaf).items[0].function,
			 bucket->weight);
	for (bool more = sums->has_totals; more;
	     more = profile_step_out(sums->input->profile, &stack)) {
		add_total(sums, names_function_of(names, stack.leaf), bucket->weight, index);
		const struct frame_names frames = sums->diff->with_inlined ?
							  names_frames_of(names, stack.leaf) :
							  (struct frame_names){ 0 };
		for (size_t i = 0; i + 1 < frames.count; i++)
			add_total(sums, frames.items[i].function, bucket->weight, index);
	}
}

static void compare_functions(const struct diff *diff,
			      const struct counted *const sides[SIDE_COUNT],
			      struct event_diff *event)
{
	struct function_sums sums = { .diff = diff, .has_totals = event->has_totals };
	table_init(&sums.functions, sizeof(struct change));
	table_init(&sums.inlined, sizeof(struct change));
	for (sums.side = 0; sums.side < SIDE_COUNT; sums.side++) {
		const uint32_t wanted =
			(sums.side == SIDE_BASE ? event->base : event->now)->event->index;
		sums.input = sides[sums.side];
		sums.last_bucket = must_calloc(diff->match.functions.count, sizeof(uint32_t));
		for (uint32_t i = 0; i < profile_bucket_count(sums.input->profile); i++) {
			const struct bucket bucket = profile_bucket(sums.input->profile, i);
			if (bucket.event == wanted)
				add_bucket(&sums, &bucket, i);
		}
		free(sums.last_bucket);
	}
	event->functions = sorted_changes(&sums.functions);
	event->inlined = sorted_changes(&sums.inlined);
	if (sides[SIDE_NOW]->report->options.sorts_by_total)
		VECTOR_SORT(&event->functions.list, change_largest_total_first);
}

static struct event_diff compare_events(const struct diff *diff,
					const struct counted *const sides[SIDE_COUNT],
					const struct event_report *base,
					const struct event_report *now)
{
	struct event_diff event = {
		.base = base,
		.now = now,
		.has_totals = base->tally.has_stacks && now->tally.has_stacks,
		.binaries = compare_rows(&diff->match, &base->all.binaries, &now->all.binaries),
		.lines = compare_rows(&diff->match, &base->lines, &now->lines),
		.waits = compare_rows(&diff->match, &base->all.waits, &now->all.waits),
	};
	compare_functions(diff, sides, &event);
	return event;
}

static void note_lengths(const struct diff *diff, const struct report *base, struct report *now)
{
	const uint64_t shorter = MIN(base->wall_time, now->wall_time);
	if (diff->is_normalized || !shorter ||
	    MAX(base->wall_time, now->wall_time) - shorter < shorter / 2)
		return;
	NOTE(now,
	     "The two runs differ much in length: %s in %s, and %s now. Unless they did the same "
	     "work, add --normalize to compare shares.",
	     text_duration(base->wall_time).text, diff->base_name,
	     text_duration(now->wall_time).text);
}

const struct event_report *diff_counterpart(const struct report *base, const struct event *event)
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

struct error *diff_build(struct diff *diff, const struct counted *older,
			 const struct counted *newer)
{
	const struct counted *const sides[SIDE_COUNT] = { older, newer };
	const struct report *base = older->report, *now = newer->report;
	match_init(&diff->match, sides, diff->with_inlined);
	VECTOR_FOR_EACH (event, &now->events) {
		const struct event_report *before = diff_counterpart(base, event->event);
		if (before)
			VECTOR_PUSH(&diff->events, compare_events(diff, sides, before, event));
	}
	note_lengths(diff, base, newer->report);
	if (diff->events.count || !now->events.count)
		return NULL;
	return error_advise(
		error_new("--diff: %s has no event in common with the input (%s against %s)",
			  diff->base_name,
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
		changes_deinit(&event->inlined);
		changes_deinit(&event->lines);
		changes_deinit(&event->waits);
	}
	VECTOR_FREE(&diff->events);
	match_deinit(&diff->match);
}
