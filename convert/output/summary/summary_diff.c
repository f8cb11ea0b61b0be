#include "convert/output/summary/summary_diff.h"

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
	CLEANUP(freep) char *title = row_title(change->call, change->function, change->binary);
	text_table_cell(table, "%s", title);
}

static void write_changes(const struct terminal *terminal, const struct event_diff *diff,
			  const struct changes *changes, const char *heading, size_t top)
{
	struct text_table table;
	text_table_init(&table, 5,
			HEADINGS("change", "before", "share", "after", "share", heading));
	CLEANUP(freep) char *more = must_format("(%zu more)", changes->list.count - top);
	struct change rest = { .binary = more };
	for (size_t i = 0; i < changes->list.count; i++) {
		const struct change *change = &changes->list.items[i];
		if (i < top) {
			add_change(&table, diff, change);
		} else {
			weight_add(&rest.base, change->base);
			weight_add(&rest.now, change->now);
		}
	}
	if (changes->list.count > top)
		add_change(&table, diff, &rest);
	add_change(&table, diff,
		   &(struct change){ .binary = "total",
				     .base = diff->base->all.weight,
				     .now = diff->now->all.weight });
	text_table_finish(&table, terminal);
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
			     "%s, against %s%s%s (~ is within sampling noise):", name,
			     differs ? before : "", differs ? " in " : "", base_name);
		if (diff->waits.list.count) {
			write_changes(terminal, diff, &diff->waits, "wait", top);
		} else {
			write_changes(terminal, diff, &diff->binaries, "binary", top);
			write_changes(terminal, diff, &diff->functions, "function", top);
		}
	}
}
