#include "convert/output/summary/summary_diff.h"

#include <inttypes.h>

static char *title_of(const struct change *change)
{
	if (change->base_binary)
		return must_format("%s (was %s)", change->binary, basename(change->base_binary));
	if (change->file)
		return must_format("%s:%" PRIu32 " in %s", change->file, change->line,
				   change->function);
	CLEANUP(freep) char *function =
		change->function ? qualified_name(change->function, change->qualifier) : NULL;
	return row_title(change->call, function, change->binary);
}

static void add_change(struct text_table *table, const struct event_diff *diff,
		       const struct change *change)
{
	const struct event *event = diff->now->event;
	const uint64_t base = change->base.period, now = change->now.period;
	const bool is_noise = change_is_noise(event, change->base, change->now);
	table->tone = is_noise ? TONE_FAINT : now > base ? TONE_RED : TONE_BLUE;
	text_table_cell(table, "%s%c%s", is_noise ? "~ " : "", now < base ? '-' : '+',
			output_cost(event, MAX(base, now) - MIN(base, now)).text);
	text_table_cell(table, "%s", output_cost(event, base).text);
	text_table_cell(table, "%.1f%%", weight_share(change->base, diff->base->all.weight));
	text_table_cell(table, "%s", output_cost(event, now).text);
	text_table_cell(table, "%.1f%%", weight_share(change->now, diff->now->all.weight));
	CLEANUP(freep) char *title = title_of(change);
	text_table_cell(table, "%s", title);
}

static void start_table(struct text_table *table, const char *heading)
{
	text_table_init(table, 5, HEADINGS("change", "before", "share", "after", "share", heading));
}

static void write_changes(const struct terminal *terminal, const struct event_diff *diff,
			  const struct changes *changes, const char *heading, size_t top)
{
	struct text_table table;
	start_table(&table, heading);
	struct change rest = { 0 };
	size_t count = 0;
	VECTOR_FOR_EACH (change, &changes->list) {
		if (!change->base.samples && !change->now.samples)
			continue;
		if (count++ < top) {
			add_change(&table, diff, change);
		} else {
			weight_add(&rest.base, change->base);
			weight_add(&rest.now, change->now);
		}
	}
	CLEANUP(freep) char *more = must_format("(%zu more)", count - top);
	rest.binary = more;
	if (count > top)
		add_change(&table, diff, &rest);
	if (changes != &diff->inlined)
		add_change(&table, diff,
			   &(struct change){ .binary = "total",
					     .base = diff->base->all.weight,
					     .now = diff->now->all.weight });
	text_table_finish(&table, terminal);
}

static void write_totals(const struct terminal *terminal, const struct event_diff *diff, size_t top)
{
	/* Every wait ends in the scheduler. */
	const bool with_kernel = !event_is_waits(diff->now->event);
	VECTOR(struct change) totals = { 0 };
	VECTOR_FOR_EACH (change, &diff->functions.list) {
		if (with_kernel || !change->is_in_kernel)
			VECTOR_PUSH(&totals, *change);
	}
	VECTOR_SORT(&totals, change_largest_total_first);
	struct text_table table;
	start_table(&table, "function, with all that it calls");
	for (size_t i = 0; i < MIN(top, totals.count); i++) {
		struct change *change = &totals.items[i];
		change->base = change->base_total;
		change->now = change->now_total;
		add_change(&table, diff, change);
	}
	text_table_more(&table, totals.count - MIN(top, totals.count));
	text_table_finish(&table, terminal);
	VECTOR_FREE(&totals);
}

static void write_event(const struct terminal *terminal, const struct event_diff *diff,
			const struct report_options *options, size_t top)
{
	if (diff->waits.list.count) {
		write_changes(terminal, diff, &diff->waits, "wait", top);
	} else {
		write_changes(terminal, diff, &diff->binaries, "binary", top);
		if (!options->sorts_by_total || !diff->has_totals)
			write_changes(terminal, diff, &diff->functions, "function", top);
	}
	if (diff->has_totals)
		write_totals(terminal, diff, top);
	else if (diff->inlined.list.count)
		write_changes(terminal, diff, &diff->inlined, "inlined function", top);
	if (options->lines)
		write_changes(terminal, diff, &diff->lines, "line", top);
}

void write_summary_diff(const struct results *results, const struct terminal *terminal, size_t top)
{
	const char *base_name = results->diff->base_name;
	VECTOR_FOR_EACH (event, &results->now.report->events) {
		const struct event_diff *diff = diff_of_event(results->diff, event->event);
		const char *name = event->event->name;
		buffer_put_u8(&terminal->outbuf->bytes, '\n');
		if (!diff) {
			terminal_say(terminal, TONE_YELLOW,
				     "%s is not in %s, so it is not compared.", name, base_name);
			continue;
		}
		const char *before = diff->base->event->name;
		const bool differs = strcmp(before, name) != 0;
		terminal_say(terminal, TONE_BOLD,
			     "%s, against %s%s%s%s (~ is within sampling noise):", name,
			     differs ? before : "", differs ? " in " : "", base_name,
			     results->diff->is_normalized ? ", scaled to the same total" : "");
		write_event(terminal, diff, &results->now.report->options, top);
	}
}
