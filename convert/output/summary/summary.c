/* summary: the report as text for people. */
#include <inttypes.h>

#include "convert/output/summary/summary_diff.h"

struct summary {
	struct terminal terminal;
	const struct results *results;
	const struct report *report;
	size_t top;
};

static const char *count_heading(const struct event_report *event)
{
	return event_is_waits(event->event) ? "waits" : "samples";
}

static void add_weight(struct text_table *table, struct weight part, struct weight whole)
{
	text_table_cell(table, "%.2f%%", weight_share(part, whole));
	text_table_cell(table, "%" PRIu64, part.samples);
}

static void add_rest(struct text_table *table, struct weight rest, struct weight whole,
		     size_t count)
{
	if (!count)
		return;
	table->tone = TONE_FAINT;
	add_weight(table, rest, whole);
	text_table_cell(table, "(%zu more)", count);
	text_table_end_row(table);
}

static struct weight self_from(const struct rows *rows, size_t first)
{
	struct weight sum = { 0 };
	for (size_t i = first; i < rows->list.count; i++)
		weight_add(&sum, rows->list.items[i].self);
	return sum;
}

static size_t *namesake_count(struct table *counts, const struct row *row)
{
	return table_ensure(counts, key_text(row->binary->name, 0));
}

static void add_function(struct text_table *table, const struct row *row)
{
	CLEANUP(freep) char *function = row_function(row);
	text_table_cell(table, "%s", function);
}

static void add_binary_name(struct text_table *table, const struct row *row, bool has_namesake)
{
	const struct build_id *id = &row->binary->mark.build_id;
	if (has_namesake && id->size)
		text_table_cell(table, "%s (%.8s)", row->binary->name, build_id_hex(id).text);
	else
		text_table_cell(table, "%s", row->binary->name);
}

static void write_binaries(const struct summary *summary, const struct event_report *event)
{
	const struct rows *rows = &event->all.binaries;
	const size_t shown = MIN(summary->top, rows->list.count);
	CLEANUP(table_deinit) struct table counts;
	table_init(&counts, sizeof(size_t));
	VECTOR_FOR_EACH (row, &rows->list)
		++*namesake_count(&counts, row);
	struct text_table table;
	text_table_init(&table, 2, HEADINGS("share", count_heading(event), "binary"));
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &rows->list.items[i];
		add_weight(&table, row->self, event->all.weight);
		add_binary_name(&table, row, *namesake_count(&counts, row) > 1);
	}
	add_rest(&table, self_from(rows, shown), event->all.weight, rows->list.count - shown);
	table.tone = TONE_BOLD;
	add_weight(&table, event->all.weight, event->all.weight);
	text_table_cell(&table, "total");
	text_table_finish(&table, &summary->terminal);

	struct weight kernel = { 0 };
	VECTOR_FOR_EACH (row, &rows->list) {
		if (binary_is_in_kernel(row->binary))
			weight_add(&kernel, row->self);
	}
	const struct weight idle = { 0, event->tally.idle_period };
	if (idle.period)
		terminal_say(&summary->terminal, TONE_PLAIN,
			     "%.1f%% of the kernel's share was idle (%.1f%% of all).",
			     weight_share(idle, kernel), weight_share(idle, event->all.weight));
}

static void write_waits(const struct summary *summary, const struct event_report *event)
{
	const struct rows *rows = &event->all.waits;
	const size_t shown = MIN(summary->top, rows->list.count);
	struct text_table table;
	text_table_init(&table, 3, HEADINGS("share", "waits", "blocked", "in", "called by"));
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &rows->list.items[i];
		CLEANUP(freep) char *function = row_function(row);
		CLEANUP(freep) char *caller = row_title(NULL, function, row->binary->name);
		add_weight(&table, row->self, event->all.weight);
		text_table_cell(&table, "%s", text_duration(row->self.period).text);
		text_table_cell(&table, "%s", row->call);
		text_table_cell(&table, "%s", caller);
	}
	if (shown < rows->list.count) {
		const struct weight rest = self_from(rows, shown);
		table.tone = TONE_FAINT;
		add_weight(&table, rest, event->all.weight);
		text_table_cell(&table, "%s", text_duration(rest.period).text);
		text_table_cell(&table, "(%zu more)", rows->list.count - shown);
		text_table_end_row(&table);
	}
	text_table_finish(&table, &summary->terminal);
}

static int heavier_total_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	const int order = COMPARE(b->total.period, a->total.period);
	return order ? order : strcmp(a->function, b->function);
}

/* Every wait ends in the scheduler, so what tells them apart is the callers in user space. */
static void write_waiters(const struct summary *summary, const struct event_report *event)
{
	struct rows rows = { 0 };
	VECTOR_FOR_EACH (row, &event->all.functions.list) {
		if (!binary_is_in_kernel(row->binary))
			VECTOR_PUSH(&rows.list, *row);
	}
	VECTOR_SORT(&rows.list, heavier_total_first);
	struct text_table table;
	text_table_init(&table, 3, HEADINGS("total", "waits", "blocked", "function", "binary"));
	for (size_t i = 0; i < MIN(summary->top, rows.list.count); i++) {
		const struct row *row = &rows.list.items[i];
		add_weight(&table, row->total, event->all.weight);
		text_table_cell(&table, "%s", text_duration(row->total.period).text);
		add_function(&table, row);
		text_table_cell(&table, "%s", basename(row->binary->name));
	}
	/* Totals overlap, so the rest have no sum. */
	text_table_more(&table, rows.list.count - MIN(summary->top, rows.list.count));
	text_table_finish(&table, &summary->terminal);
	VECTOR_FREE(&rows.list);
}

static void write_functions(const struct summary *summary, const struct event_report *event,
			    const struct rows *rows, const char *heading)
{
	const bool has_totals = event->tally.has_stacks;
	const struct weight whole = event->all.weight;
	const size_t shown = MIN(summary->top, rows->list.count);
	struct text_table table;
	if (has_totals)
		text_table_init(&table, 3,
				HEADINGS("self", "total", count_heading(event), heading, "binary"));
	else
		text_table_init(&table, 2, HEADINGS("share", "samples", heading, "binary"));
	for (size_t i = 0; i < shown + (shown < rows->list.count); i++) {
		const struct row *row = &rows->list.items[i];
		const struct weight self = i < shown ? row->self : self_from(rows, shown);
		table.tone = i < shown ? TONE_PLAIN : TONE_FAINT;
		text_table_cell(&table, "%.2f%%", weight_share(self, whole));
		if (has_totals && i < shown)
			text_table_cell(&table, "%.2f%%", weight_share(row->total, whole));
		else if (has_totals)
			text_table_cell(&table, "%s", "");
		text_table_cell(&table, "%" PRIu64, self.samples);
		if (i < shown) {
			add_function(&table, row);
			text_table_cell(&table, "%s", basename(row->binary->name));
		} else {
			text_table_cell(&table, "(%zu more)", rows->list.count - shown);
		}
		text_table_end_row(&table);
	}
	text_table_finish(&table, &summary->terminal);
}

static void write_lines(const struct summary *summary, const struct event_report *event)
{
	const struct rows *rows = &event->lines;
	const size_t shown = MIN(summary->top, rows->list.count);
	struct text_table table;
	text_table_init(&table, 2, HEADINGS("share", count_heading(event), "line", "function"));
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = &rows->list.items[i];
		add_weight(&table, row->self, event->all.weight);
		if (row->file)
			text_table_cell(&table, "%s:%" PRIu32, row->file, row->line);
		else
			text_table_cell(&table, "(no line, in %s)", basename(row->binary->name));
		add_function(&table, row);
	}
	add_rest(&table, self_from(rows, shown), event->all.weight, rows->list.count - shown);
	text_table_finish(&table, &summary->terminal);
}

/* A terminal would lose the middle of a long one, where a compiler has its input; so options and
 * folders go first. */
static void add_cmdline(struct text_table *table, size_t columns, const struct group *group)
{
	if (!group->cmdline) {
		text_table_cell(table, "[%s]", group->context.comm.text);
		return;
	}
	if (!columns || strlen(group->cmdline) <= columns / 2) {
		text_table_cell(table, "%s", group->cmdline);
		return;
	}
	CLEANUP(freep) char *copy = must_strdup(group->cmdline);
	CLEANUP(buffer_deinit) struct buffer brief = { 0 };
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, " ");
		if (word == copy || *word != '-')
			buffer_printf(&brief, "%s%s", word == copy ? "" : " ", basename(word));
	}
	text_table_cell(table, "%s", buffer_text(&brief));
}

static void add_group_name(const struct summary *summary, struct text_table *table,
			   const struct group *group)
{
	const struct profile *profile = summary->report->profile;
	const struct context *context = &group->context;
	const uint64_t from = profile->needs.origin + group->slot * profile->interval;
	switch (profile->needs.by) {
	case SPLIT_COMM:
		text_table_cell(table, "%s", context->comm.text);
		break;
	case SPLIT_PID:
	case SPLIT_TID:
		text_table_cell(
			table, "%" PRId32 " %s",
			(int32_t)(profile->needs.by == SPLIT_PID ? context->pid : context->tid),
			context->comm.text);
		break;
	case SPLIT_CMDLINE:
		add_cmdline(table, summary->terminal.columns, group);
		break;
	case SPLIT_CPU:
		if (group->slot == NO_CPU)
			text_table_cell(table, "(not recorded)");
		else
			text_table_cell(table, "%" PRIu32, group->slot);
		break;
	default:
		/* As --time takes it. */
		text_table_cell(table, "%.3f,%.3f", (double)from / (double)NS_PER_S,
				(double)(from + profile->interval) / (double)NS_PER_S);
	}
}

/* The heaviest row of the finest list that the ranking has. */
static void add_hottest(struct text_table *table, const struct ranking *ranking)
{
	const struct row *row = ranking->waits.list.count     ? ranking->waits.list.items :
				ranking->functions.list.count ? ranking->functions.list.items :
								ranking->binaries.list.items;
	if (row) {
		CLEANUP(freep) char *function = row_function(row);
		CLEANUP(freep) char *title =
			row_title(row->call, function, basename(row->binary->name));
		text_table_cell(table, "%s (%.0f%%)", title,
				weight_share(row->self, ranking->weight));
	}
	text_table_end_row(table);
}

static void write_groups(const struct summary *summary, const struct event_report *event)
{
	static const char *const headings[] = {
		[SPLIT_COMM] = "comm", [SPLIT_PID] = "pid",
		[SPLIT_TID] = "tid",   [SPLIT_CMDLINE] = "command line",
		[SPLIT_CPU] = "cpu",   [SPLIT_TIME] = "time (s)"
	};
	const struct profile *profile = summary->report->profile;
	const char *hottest = event->all.waits.list.count      ? "blocked most in" :
			      summary->report->options.symbols ? "hottest function" :
								 "hottest binary";
	const size_t count = event->groups.count;
	const size_t shown = profile->needs.by >= SPLIT_CPU ? count : MIN(summary->top, count);
	struct text_table table;
	text_table_init(
		&table, 2,
		HEADINGS("share", count_heading(event), headings[profile->needs.by], hottest));
	struct weight rest = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct ranking *ranking = &event->groups.items[i].ranking;
		if (i >= shown) {
			weight_add(&rest, ranking->weight);
			continue;
		}
		add_weight(&table, ranking->weight, event->all.weight);
		add_group_name(summary, &table, &event->groups.items[i]);
		add_hottest(&table, ranking);
	}
	add_rest(&table, rest, event->all.weight, count - shown);
	text_table_finish(&table, &summary->terminal);
}

static void write_event(const struct summary *summary, const struct event_report *event)
{
	const struct weight weight = event->all.weight;
	const bool is_waits = event_is_waits(event->event);
	buffer_put_u8(&summary->terminal.outbuf->bytes, '\n');
	const char *unit = weight.period == 1 ? " event" : " events";
	terminal_say(&summary->terminal, TONE_BOLD, "%s: %" PRIu64 " %s%s, %s%s",
		     event->event->name, weight.samples, output_noun(event->event),
		     text_plural(weight.samples), output_cost(event->event, weight.period).text,
		     event_counts_time(event->event) ? "" : unit);
	if (weight_is_none(weight))
		return;
	if (summary->report->options.symbols && is_waits) {
		write_waits(summary, event);
		write_waiters(summary, event);
	} else {
		write_binaries(summary, event);
		if (summary->report->options.symbols)
			write_functions(summary, event, &event->all.functions, "function");
		else if (is_waits)
			terminal_say(&summary->terminal, TONE_PLAIN,
				     "-l shows which calls waited.");
	}
	if (event->python.list.count)
		write_functions(summary, event, &event->python, "nearest Python function");
	if (summary->report->options.lines)
		write_lines(summary, event);
	if (event->groups.count)
		write_groups(summary, event);
	for (size_t i = 0; i < summary->results->job_count; i++) {
		const struct output_job *job = &summary->results->jobs[i];
		if (job->output->put_text)
			job->output->put_text(summary->results, job, event, &summary->terminal);
	}
}

static const char *scope_of(const struct event *clock)
{
	if (clock && clock->attr.exclude_kernel)
		return " in user space";
	return clock && clock->attr.exclude_user ? " in the kernel" : "";
}

static void write_times(const struct summary *summary)
{
	const struct report *report = summary->report;
	const struct host *host = &report->profile->model->recording->host;
	CLEANUP(buffer_deinit) struct buffer line = { 0 };
	if (host->target) {
		CLEANUP(freep) char *target = text_printable(host->target);
		text_put_shortened(&line, target,
				   summary->terminal.columns ? summary->terminal.columns :
							       SIZE_MAX);
		terminal_say(&summary->terminal, TONE_BOLD, "%s", buffer_text(&line));
	}
	if (host->wall_time)
		terminal_say(&summary->terminal, TONE_PLAIN, "Started at %s",
			     window_date(report_start_time(report), true).text);
	if (host->sampler && strcmp(host->sampler, "timer") == 0)
		terminal_say(&summary->terminal, TONE_PLAIN,
			     "By the timer sampler: time in the kernel counts for its caller, "
			     "and frequent system calls get too large a share.");
	if (report->wall_time && report->cpu_time)
		terminal_say(&summary->terminal, TONE_PLAIN, "Wall time %s, CPU time %s%s.",
			     text_duration(report->wall_time).text,
			     text_duration(report->cpu_time).text, scope_of(report->cpu_clock));
	else if (report->wall_time)
		terminal_say(&summary->terminal, TONE_PLAIN, "Wall time %s.",
			     text_duration(report->wall_time).text);
	if (!report->waits)
		return;
	const struct thread_times *times = &report->waits->times;
	const double percent =
		100 / MAX((double)(times->running + times->blocked + times->preempted), 1.0);
	terminal_say(&summary->terminal, TONE_PLAIN,
		     "Threads: running %s (%.1f%%), blocked %s (%.1f%%), ready but preempted %s "
		     "(%.1f%%).",
		     text_duration(times->running).text, (double)times->running * percent,
		     text_duration(times->blocked).text, (double)times->blocked * percent,
		     text_duration(times->preempted).text, (double)times->preempted * percent);
}

/* A comparison stands in for the usual tables, but not for what it lacks. */
static bool shows_events(const struct results *results)
{
	bool is_asked = results->now.profile->needs.by;
	for (size_t i = 0; i < results->job_count; i++)
		is_asked |=
			results->jobs[i].output->kind == OUTPUT_SECTION && results->jobs[i].value;
	return is_asked || !results->diff;
}

static void write_summary(const struct results *results, struct output_job *job)
{
	struct outbuf *outbuf = &job->outbuf;
	const struct report *report = results->now.report;
	const struct summary summary = { terminal_of(outbuf), results, report,
					 output_top(&results->options) };
	if (report->is_interval && report->profile->needs.origin)
		buffer_put_u8(&outbuf->bytes, '\n');
	write_times(&summary);
	if (shows_events(results)) {
		VECTOR_FOR_EACH (event, &report->events)
			write_event(&summary, event);
	}
	if (results->diff)
		write_summary_diff(results, &summary.terminal, summary.top);
	if (results->draws_main_event && results->main_event && report->events.count > 1) {
		CLEANUP(freep) char *name = report_drawn_name(report, results->main_event);
		buffer_put_u8(&outbuf->bytes, '\n');
		terminal_say(&summary.terminal, TONE_PLAIN,
			     "Folded stacks and flame graphs show %s; --event picks another.",
			     name);
	}
	if (report->notes.count || (results->diff && results->base.report->notes.count))
		buffer_put_u8(&outbuf->bytes, '\n');
	VECTOR_FOR_EACH (note, &report->notes)
		terminal_say(&summary.terminal, TONE_YELLOW, "%s", *note);
	if (!results->diff)
		return;
	VECTOR_FOR_EACH (note, &results->base.report->notes)
		terminal_say(&summary.terminal, TONE_YELLOW, "In %s: %s", results->diff->base_name,
			     *note);
}

const struct output summary_output = {
	.kind = OUTPUT_SUMMARY,
	.write = write_summary,
};
