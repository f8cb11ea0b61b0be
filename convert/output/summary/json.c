/* json: the report for programs. Keys are only ever added; kprof-convert(1) lists them. */
#include <inttypes.h>

#include "convert/output/output.h"
#include "libutil/text.h"

#define JSON_VERSION 1

struct json {
	struct outbuf *outbuf;
	struct model *model;
	const struct report *report;
	bool needs_comma;
};

/* Starts a member, or an item of a list if `key` is NULL. */
static struct buffer *member(struct json *json, const char *key)
{
	outbuf_drain(json->outbuf);
	struct buffer *out = &json->outbuf->bytes;
	if (json->needs_comma)
		buffer_put_text(out, key ? ", " : ",\n");
	if (key) {
		text_put_json(out, key);
		buffer_put_text(out, ": ");
	}
	json->needs_comma = true;
	return out;
}

static void begin(struct json *json, const char *key, char bracket)
{
	buffer_put_u8(member(json, key), (uint8_t)bracket);
	json->needs_comma = false;
}

static void end(struct json *json, char bracket)
{
	buffer_put_u8(&json->outbuf->bytes, (uint8_t)bracket);
	json->needs_comma = true;
}

static void put_number(struct json *json, const char *key, uint64_t value)
{
	buffer_printf(member(json, key), "%" PRIu64, value);
}

static void put_flag(struct json *json, const char *key, bool value)
{
	buffer_put_text(member(json, key), value ? "true" : "false");
}

static void put_text(struct json *json, const char *key, const char *text)
{
	if (text)
		text_put_json(member(json, key), text);
	else
		buffer_put_text(member(json, key), "null");
}

/* A pid, tid or CPU; all ones is "not recorded". */
static void put_id(struct json *json, const char *key, uint32_t id)
{
	if (id == UINT32_MAX)
		put_text(json, key, NULL);
	else
		put_number(json, key, id);
}

static void put_weight(struct json *json, struct weight weight)
{
	put_number(json, "samples", weight.samples);
	put_number(json, "period", weight.period);
}

static void put_qualifier(struct json *json, const struct row *row)
{
	CLEANUP(freep) char *qualifier = row_qualifier(row);
	put_text(json, "qualifier", qualifier);
}

static void put_function(struct json *json, const struct row *row, bool with_binary)
{
	begin(json, NULL, '{');
	put_text(json, "name", row->function);
	put_qualifier(json, row);
	if (row->call)
		put_text(json, "call", row->call);
	if (with_binary)
		put_text(json, "binary", row->binary->name);
	put_weight(json, row->self);
	if (row->total.samples) {
		put_number(json, "total_samples", row->total.samples);
		put_number(json, "total_period", row->total.period);
	}
	end(json, '}');
}

static void put_functions(struct json *json, const char *key, const struct rows *rows)
{
	begin(json, key, '[');
	VECTOR_FOR_EACH (row, &rows->list)
		put_function(json, row, true);
	end(json, ']');
}

static void put_binaries(struct json *json, const struct ranking *ranking)
{
	/* Chains each binary's functions, in their order: an index plus one leads to the next. */
	const struct rows *functions = &ranking->functions;
	CLEANUP(freep) size_t *next = must_calloc(functions->list.count, sizeof(*next));
	CLEANUP(table_deinit) struct table first;
	table_init(&first, sizeof(size_t));
	for (size_t i = functions->list.count; i--;) {
		size_t *head =
			table_ensure(&first, key_number(functions->list.items[i].binary->index));
		next[i] = *head;
		*head = functions->list.items[i].self.samples ? i + 1 : *head;
	}
	begin(json, "binaries", '[');
	VECTOR_FOR_EACH (row, &ranking->binaries.list) {
		const struct build_id *id = model_build_id(json->model, row->binary);
		const struct build_id_text hex = build_id_hex(id);
		begin(json, NULL, '{');
		put_text(json, "path", row->binary->name);
		put_text(json, "build_id", id->size ? hex.text : NULL);
		put_weight(json, row->self);
		if (json->report->options.symbols) {
			begin(json, "symbols", '[');
			for (size_t at = *(size_t *)table_ensure(&first,
								 key_number(row->binary->index));
			     at; at = next[at - 1])
				put_function(json, &functions->list.items[at - 1], false);
			end(json, ']');
		}
		end(json, '}');
	}
	end(json, ']');
}

static void put_ranking(struct json *json, const struct ranking *ranking)
{
	put_binaries(json, ranking);
	if (ranking->waits.list.count)
		put_functions(json, "waits", &ranking->waits);
}

static void put_lines(struct json *json, const struct rows *rows)
{
	begin(json, "lines", '[');
	VECTOR_FOR_EACH (row, &rows->list) {
		begin(json, NULL, '{');
		put_text(json, "file", row->file);
		put_id(json, "line", row->file ? row->line : UINT32_MAX);
		put_text(json, "function", row->function);
		put_qualifier(json, row);
		put_text(json, "binary", row->binary->name);
		put_weight(json, row->self);
		end(json, '}');
	}
	end(json, ']');
}

static void put_group(struct json *json, const struct group *group)
{
	const struct profile *profile = json->report->profile;
	const enum split by = profile->needs.by;
	begin(json, NULL, '{');
	if (by == SPLIT_TID)
		put_id(json, "tid", group->context.tid);
	if (by == SPLIT_PID || by == SPLIT_TID)
		put_id(json, "pid", group->context.pid);
	if (by == SPLIT_COMM || by == SPLIT_PID || by == SPLIT_TID)
		put_text(json, "comm", group->context.comm.text);
	if (by == SPLIT_CPU)
		put_id(json, "cpu", group->slot);
	if (by == SPLIT_TIME) {
		const uint64_t from = profile->needs.origin + group->slot * profile->interval;
		put_number(json, "from_ns", from);
		put_number(json, "to_ns", from + profile->interval);
	}
	put_weight(json, group->ranking.weight);
	put_ranking(json, &group->ranking);
	end(json, '}');
}

static void put_event(struct json *json, const struct event_report *event)
{
	const struct report *report = json->report;
	const struct event_totals *totals = &event->event->totals;
	begin(json, NULL, '{');
	put_text(json, "name", event->event->name);
	put_weight(json, event->all.weight);
	put_number(json, "lost", event->lost);
	put_number(json, "throttled", event->tally.throttled);
	put_text(json, "unit", event_counts_time(event->event) ? "nanoseconds" : "count");
	put_number(json, "idle_period", event->tally.idle_period);
	put_number(json, "shed_samples", totals->dropped_samples);
	put_number(json, "shed_stacks", totals->dropped_stacks);
	put_number(json, "time_enabled", totals->time_enabled);
	put_number(json, "time_running", totals->time_running);
	put_ranking(json, &event->all);
	if (report->options.symbols && event->tally.has_stacks)
		put_functions(json, "functions", &event->all.functions);
	if (event->python.list.count)
		put_functions(json, "python", &event->python);
	if (report->options.lines)
		put_lines(json, &event->lines);
	if (report->profile->needs.by) {
		begin(json, "by", '[');
		VECTOR_FOR_EACH (group, &event->groups)
			put_group(json, group);
		end(json, ']');
	}
	end(json, '}');
}

static void put_change(struct json *json, const struct event_diff *diff, struct weight base,
		       struct weight now)
{
	put_number(json, "base_samples", base.samples);
	put_number(json, "base_period", base.period);
	put_weight(json, now);
	buffer_printf(member(json, "change"), "%" PRId64, (int64_t)(now.period - base.period));
	buffer_printf(member(json, "base_share"), "%.4f",
		      weight_share(base, diff->base->all.weight));
	buffer_printf(member(json, "share"), "%.4f", weight_share(now, diff->now->all.weight));
	put_flag(json, "noise", change_is_noise(diff->now->event, base, now));
}

static void put_changes(struct json *json, const char *key, const struct event_diff *diff,
			const struct changes *changes)
{
	begin(json, key, '[');
	VECTOR_FOR_EACH (change, &changes->list) {
		begin(json, NULL, '{');
		if (change->function)
			put_text(json, "name", change->function);
		if (change->call)
			put_text(json, "call", change->call);
		put_text(json, change->function ? "binary" : "path", change->binary);
		put_change(json, diff, change->base, change->now);
		end(json, '}');
	}
	end(json, ']');
}

static void put_notes(struct json *json, const struct report *report)
{
	begin(json, "notes", '[');
	VECTOR_FOR_EACH (note, &report->notes)
		put_text(json, NULL, *note);
	end(json, ']');
}

static void put_diff(struct json *json, const struct results *results)
{
	begin(json, "diff", '{');
	put_text(json, "base", results->diff->base_name);
	put_flag(json, "complete", recording_is_complete(results->base.profile->model->recording));
	begin(json, "events", '[');
	VECTOR_FOR_EACH (event, &results->diff->events) {
		begin(json, NULL, '{');
		put_text(json, "name", event->now->event->name);
		put_change(json, event, event->base->all.weight, event->now->all.weight);
		put_changes(json, "binaries", event, &event->binaries);
		put_changes(json, "functions", event, &event->functions);
		if (event->waits.list.count)
			put_changes(json, "waits", event, &event->waits);
		end(json, '}');
	}
	end(json, ']');
	put_notes(json, results->base.report);
	end(json, '}');
}

static void write_json(const struct results *results, struct output_job *job)
{
	struct outbuf *outbuf = &job->outbuf;
	const struct report *report = results->now.report;
	struct model *model = report->profile->model;
	struct json json = { outbuf, model, report, false };
	begin(&json, NULL, '{');
	put_number(&json, "version", JSON_VERSION);
	put_flag(&json, "complete", recording_is_complete(model->recording));
	put_text(&json, "target", model->recording->host.target);
	put_text(&json, "sampler", model->recording->host.sampler);
	put_number(&json, "wall_ns", report->wall_time);
	put_number(&json, "cpu_ns", report->cpu_time);
	begin(&json, "events", '[');
	VECTOR_FOR_EACH (event, &report->events)
		put_event(&json, event);
	end(&json, ']');
	if (report->profile->complete_stacks || report->profile->truncated_stacks) {
		begin(&json, "stacks", '{');
		put_number(&json, "complete", report->profile->complete_stacks);
		put_number(&json, "truncated", report->profile->truncated_stacks);
		end(&json, '}');
	}
	if (report->waits) {
		begin(&json, "threads", '{');
		put_number(&json, "running_ns", report->waits->times.running);
		put_number(&json, "blocked_ns", report->waits->times.blocked);
		put_number(&json, "preempted_ns", report->waits->times.preempted);
		end(&json, '}');
	}
	if (results->diff)
		put_diff(&json, results);
	put_notes(&json, report);
	end(&json, '}');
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
