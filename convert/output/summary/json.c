/* json: the report for programs. Keys are only ever added; kprof-convert(1) lists them. */
#include <inttypes.h>

#include "convert/output/summary/json_writer.h"

#define JSON_VERSION 1

static void put_qualifier(struct json *json, const struct row *row)
{
	CLEANUP(freep) char *qualifier = row_qualifier(row);
	json_text(json, "qualifier", qualifier);
}

static void put_function(struct json *json, const struct row *row, bool with_binary)
{
	json_begin(json, NULL, '{');
	json_text(json, "name", row->function);
	put_qualifier(json, row);
	if (row->call)
		json_text(json, "call", row->call);
	if (with_binary)
		json_text(json, "binary", row->binary->name);
	json_weight(json, row->self);
	if (!weight_is_none(row->total))
		json_total(json, row->total);
	json_end(json, '}');
}

static void put_functions(struct json *json, const char *key, const struct rows *rows)
{
	json_begin(json, key, '[');
	VECTOR_FOR_EACH (row, &rows->list)
		put_function(json, row, true);
	json_end(json, ']');
}

/* Chains the rows of each binary that have samples, in their order. Indexes are plus one. */
struct by_binary {
	const struct rows *rows;
	struct table first;
	size_t *next;
};

static struct by_binary chain_by_binary(const struct rows *rows)
{
	struct by_binary chains = { .rows = rows,
				    .next = must_calloc(rows->list.count, sizeof(size_t)) };
	table_init(&chains.first, sizeof(size_t));
	for (size_t i = rows->list.count; i--;) {
		size_t *head =
			table_ensure(&chains.first, key_number(rows->list.items[i].binary->index));
		chains.next[i] = *head;
		*head = weight_is_none(rows->list.items[i].self) ? *head : i + 1;
	}
	return chains;
}

static void by_binary_deinit(struct by_binary *chains)
{
	table_deinit(&chains->first);
	free(chains->next);
}

static size_t first_of(struct by_binary *chains, const struct binary *binary)
{
	return *(size_t *)table_ensure(&chains->first, key_number(binary->index));
}

static void put_chain(struct json *json, const char *key, const struct by_binary *chains, size_t at)
{
	json_begin(json, key, '[');
	for (; at; at = chains->next[at - 1])
		put_function(json, &chains->rows->list.items[at - 1], false);
	json_end(json, ']');
}

static void put_binaries(struct json *json, const struct ranking *ranking)
{
	CLEANUP(by_binary_deinit) struct by_binary symbols = chain_by_binary(&ranking->functions);
	CLEANUP(by_binary_deinit) struct by_binary unnamed = chain_by_binary(&ranking->unnamed);
	json_begin(json, "binaries", '[');
	VECTOR_FOR_EACH (row, &ranking->binaries.list) {
		const struct build_id *id =
			model_build_id(json->results->now.profile->model, row->binary);
		const struct build_id_text hex = build_id_hex(id);
		json_begin(json, NULL, '{');
		json_text(json, "path", row->binary->name);
		json_text(json, "build_id", id->size ? hex.text : NULL);
		json_weight(json, row->self);
		if (json->results->now.report->options.symbols)
			put_chain(json, "symbols", &symbols, first_of(&symbols, row->binary));
		/* A split into only [unknown] says nothing. */
		const size_t part = first_of(&unnamed, row->binary);
		if (part &&
		    (unnamed.next[part - 1] ||
		     strcmp(ranking->unnamed.list.items[part - 1].function, UNKNOWN_NAME) != 0))
			put_chain(json, "unnamed", &unnamed, part);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_ranking(struct json *json, const struct ranking *ranking)
{
	put_binaries(json, ranking);
	if (ranking->waits.list.count)
		put_functions(json, "waits", &ranking->waits);
}

static void put_lines(struct json *json, const struct rows *rows)
{
	json_begin(json, "lines", '[');
	VECTOR_FOR_EACH (row, &rows->list) {
		json_begin(json, NULL, '{');
		json_text(json, "file", row->file);
		json_id(json, "line", row->file ? row->line : UINT32_MAX);
		json_text(json, "function", row->function);
		put_qualifier(json, row);
		json_text(json, "binary", row->binary->name);
		json_weight(json, row->self);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_group(struct json *json, const struct group *group)
{
	const struct profile *profile = json->results->now.report->profile;
	const enum split by = profile->needs.by;
	json_begin(json, NULL, '{');
	if (by == SPLIT_TID)
		json_id(json, "tid", group->context.tid);
	if (by == SPLIT_PID || by == SPLIT_TID)
		json_id(json, "pid", group->context.pid);
	if (by == SPLIT_CMDLINE)
		json_text(json, "cmdline", group->cmdline);
	if (by < SPLIT_CPU)
		json_text(json, "comm", group->context.comm.text);
	if (by == SPLIT_CPU)
		json_id(json, "cpu", group->slot);
	if (by == SPLIT_TIME) {
		const uint64_t from = profile->needs.origin + group->slot * profile->interval;
		json_number(json, "from_ns", from);
		json_number(json, "to_ns", from + profile->interval);
	}
	json_weight(json, group->ranking.weight);
	put_ranking(json, &group->ranking);
	json_end(json, '}');
}

static void put_event(struct json *json, const struct event_report *event)
{
	const struct report *report = json->results->now.report;
	const struct event_totals *totals = &event->event->totals;
	json_begin(json, NULL, '{');
	json_text(json, "name", event->event->name);
	json_weight(json, event->all.weight);
	json_number(json, "lost", event->lost);
	json_number(json, "throttled", event->tally.throttled);
	json_text(json, "unit", event_counts_time(event->event) ? "nanoseconds" : "count");
	json_number(json, "idle_period", event->tally.idle_period);
	json_number(json, "shed_samples", totals->dropped_samples);
	json_number(json, "shed_stacks", totals->dropped_stacks);
	json_number(json, "time_enabled", totals->time_enabled);
	json_number(json, "time_running", totals->time_running);
	put_ranking(json, &event->all);
	if (report->options.symbols && event->tally.has_stacks)
		put_functions(json, "functions", &event->all.functions);
	if (event->python.list.count)
		put_functions(json, "python", &event->python);
	if (report->options.lines)
		put_lines(json, &event->lines);
	if (report->profile->needs.by) {
		json_begin(json, "by", '[');
		VECTOR_FOR_EACH (group, &event->groups)
			put_group(json, group);
		json_end(json, ']');
	}
	for (size_t i = 0; i < json->results->job_count; i++) {
		const struct output_job *job = &json->results->jobs[i];
		if (job->output->put_json)
			job->output->put_json(json->results, job, event, json);
	}
	json_end(json, '}');
}

static void put_change(struct json *json, const struct event_diff *diff, struct weight base,
		       struct weight now)
{
	json_number(json, "base_samples", base.samples);
	json_number(json, "base_period", base.period);
	json_weight(json, now);
	buffer_printf(json_member(json, "change"), "%" PRId64, (int64_t)(now.period - base.period));
	buffer_printf(json_member(json, "base_share"), "%.4f",
		      weight_share(base, diff->base->all.weight));
	buffer_printf(json_member(json, "share"), "%.4f", weight_share(now, diff->now->all.weight));
	json_flag(json, "noise", change_is_noise(diff->now->event, base, now));
}

static void put_totals(struct json *json, const struct event_diff *diff,
		       const struct change *change)
{
	json_number(json, "base_total_samples", change->base_total.samples);
	json_number(json, "base_total_period", change->base_total.period);
	json_total(json, change->now_total);
	json_flag(json, "total_noise",
		  change_is_noise(diff->now->event, change->base_total, change->now_total));
}

static void put_changes(struct json *json, const char *key, const struct event_diff *diff,
			const struct changes *changes)
{
	json_begin(json, key, '[');
	VECTOR_FOR_EACH (change, &changes->list) {
		json_begin(json, NULL, '{');
		if (changes == &diff->lines) {
			json_text(json, "file", change->file);
			json_id(json, "line", change->file ? change->line : UINT32_MAX);
		}
		if (change->function)
			json_text(json, changes == &diff->lines ? "function" : "name",
				  change->function);
		if (changes == &diff->functions || changes == &diff->inlined)
			json_text(json, "qualifier", change->qualifier);
		if (change->call)
			json_text(json, "call", change->call);
		json_text(json, change->function ? "binary" : "path", change->binary);
		if (change->base_binary)
			json_text(json, "base_path", change->base_binary);
		put_change(json, diff, change->base, change->now);
		if (changes == &diff->functions && diff->has_totals)
			put_totals(json, diff, change);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_notes(struct json *json, const struct report *report)
{
	json_begin(json, "notes", '[');
	VECTOR_FOR_EACH (note, &report->notes)
		json_text(json, NULL, *note);
	json_end(json, ']');
}

static void put_diff(struct json *json, const struct results *results)
{
	json_begin(json, "diff", '{');
	json_text(json, "base", results->diff->base_name);
	json_flag(json, "normalized", results->diff->is_normalized);
	json_flag(json, "complete", recording_is_complete(results->base.profile->model->recording));
	json_begin(json, "events", '[');
	VECTOR_FOR_EACH (event, &results->diff->events) {
		json_begin(json, NULL, '{');
		json_text(json, "name", event->now->event->name);
		put_change(json, event, event->base->all.weight, event->now->all.weight);
		put_changes(json, "binaries", event, &event->binaries);
		put_changes(json, "functions", event, &event->functions);
		put_changes(json, "inlined", event, &event->inlined);
		if (results->now.report->options.lines)
			put_changes(json, "lines", event, &event->lines);
		if (event->waits.list.count)
			put_changes(json, "waits", event, &event->waits);
		json_end(json, '}');
	}
	json_end(json, ']');
	put_notes(json, results->base.report);
	json_end(json, '}');
}

static void write_json(const struct results *results, struct output_job *job)
{
	struct outbuf *outbuf = &job->outbuf;
	const struct report *report = results->now.report;
	struct model *model = report->profile->model;
	struct json json = { outbuf, results, false };
	json_begin(&json, NULL, '{');
	json_number(&json, "version", JSON_VERSION);
	json_flag(&json, "complete", recording_is_complete(model->recording));
	json_text(&json, "target", model->recording->host.target);
	json_text(&json, "sampler", model->recording->host.sampler);
	const uint64_t start = report_start_time(report);
	json_text(&json, "start_time", start ? window_date(start, false).text : NULL);
	json_number(&json, "wall_ns", report->wall_time);
	json_number(&json, "cpu_ns", report->cpu_time);
	json_begin(&json, "events", '[');
	VECTOR_FOR_EACH (event, &report->events)
		put_event(&json, event);
	json_end(&json, ']');
	if (report->profile->complete_stacks || report->profile->truncated_stacks) {
		json_begin(&json, "stacks", '{');
		json_number(&json, "complete", report->profile->complete_stacks);
		json_number(&json, "truncated", report->profile->truncated_stacks);
		json_end(&json, '}');
	}
	if (report->waits) {
		json_begin(&json, "threads", '{');
		json_number(&json, "running_ns", report->waits->times.running);
		json_number(&json, "blocked_ns", report->waits->times.blocked);
		json_number(&json, "preempted_ns", report->waits->times.preempted);
		json_end(&json, '}');
	}
	if (results->diff)
		put_diff(&json, results);
	put_notes(&json, report);
	json_end(&json, '}');
	buffer_put_u8(&outbuf->bytes, '\n');
	/* A program that reads this may not show the notes. */
	outbuf_flush(outbuf);
	if (report->nothing_passed)
		report_log_notes(report);
}

const struct output json_output = {
	.option = "json",
	.help = "print the summary as JSON",
	.kind = OUTPUT_SUMMARY,
	.write = write_json,
};
