/*
 * callers: who calls one function, and what it calls. As in pprof, a call counts once in a sample
 * however often the stack repeats it, and a function's calls to itself are left out.
 */
#include <inttypes.h>

#include "convert/output/summary/json_writer.h"
#include "convert/output/summary/text_table.h"
#include "convert/report/notes.h"
#include "convert/report/shown.h"

/* Stands for the frames that a truncated stack lacks. */
#define TRUNCATED_CALLER UINT32_MAX

struct call {
	uint32_t function;
	const char *name;
	struct weight weight;
	uint32_t last_bucket; /* Plus one. */
	bool is_real;	      /* At least once it was not inlined. */
};

struct neighbours {
	struct table indexes; /* Into `list`, by function, until that is sorted. */
	VECTOR(struct call) list;
};

struct calls {
	struct weight self, total;
	struct neighbours callers, callees;
};

static void calls_deinit(struct calls *calls)
{
	table_deinit(&calls->callers.indexes);
	table_deinit(&calls->callees.indexes);
	VECTOR_FREE(&calls->callers.list);
	VECTOR_FREE(&calls->callees.list);
}

static void add_call(struct neighbours *neighbours, uint32_t function, bool is_inlined,
		     uint32_t bucket, struct weight weight)
{
	const uint32_t index = table_intern(&neighbours->indexes, key_number(function));
	if (index == neighbours->list.count)
		VECTOR_PUSH(&neighbours->list, (struct call){ .function = function });
	struct call *call = &neighbours->list.items[index];
	if (call->last_bucket != bucket + 1)
		weight_add(&call->weight, weight);
	call->last_bucket = bucket + 1;
	call->is_real |= !is_inlined;
}

static void add_stack(struct calls *calls, const struct selection *selection,
		      const struct shown_frames *frames, const struct bucket *bucket,
		      uint32_t index)
{
	const struct shown_frame *first = frames->list.items;
	bool is_on_stack = false;
	VECTOR_FOR_EACH (frame, &frames->list) {
		if (!selection_has(selection, frame->function))
			continue;
		is_on_stack = true;
		if (frame == first)
			weight_add(&calls->self, bucket->weight);
		else if (!selection_has(selection, frame[-1].function))
			add_call(&calls->callees, frame[-1].function, frame[-1].is_inlined, index,
				 bucket->weight);
		const bool is_outermost = frame + 1 == first + frames->list.count;
		if (!is_outermost && !selection_has(selection, frame[1].function))
			add_call(&calls->callers, frame[1].function, frame->is_inlined, index,
				 bucket->weight);
		else if (is_outermost && bucket->stack.kind == STACK_TRUNCATED)
			add_call(&calls->callers, TRUNCATED_CALLER, false, index, bucket->weight);
	}
	if (is_on_stack)
		weight_add(&calls->total, bucket->weight);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	int order = weight_heavier_first(a->weight, b->weight);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : COMPARE(a->function, b->function);
}

static void sort_calls(struct neighbours *neighbours, const struct names *names)
{
	VECTOR_FOR_EACH (call, &neighbours->list)
		call->name = call->function == TRUNCATED_CALLER ?
				     TRUNCATED_NAME :
				     names_function(names, call->function)->name;
	VECTOR_SORT(&neighbours->list, heaviest_first);
}

static struct calls find_calls(const struct results *results, const struct selection *selection,
			       const struct event *event)
{
	const struct counted *input = &results->now;
	struct calls calls = { 0 };
	table_init(&calls.callers.indexes, 0);
	table_init(&calls.callees.indexes, 0);
	CLEANUP(shown_frames_deinit) struct shown_frames frames = { 0 };
	for (uint32_t i = 0; i < profile_bucket_count(input->profile); i++) {
		const struct bucket bucket = profile_bucket(input->profile, i);
		if (bucket.event != event->index)
			continue;
		shown_set_stack(&frames, input, bucket.stack, !results->options.no_inline);
		add_stack(&calls, selection, &frames, &bucket, i);
	}
	sort_calls(&calls.callers, input->names);
	sort_calls(&calls.callees, input->names);
	return calls;
}

static void add_shares(struct text_table *table, struct weight part, const struct calls *calls,
		       const struct event_report *event)
{
	text_table_cell(table, "%.2f%%", weight_share(part, calls->total));
	text_table_cell(table, "%.2f%%", weight_share(part, event->all.weight));
	text_table_cell(table, "%" PRIu64, part.samples);
}

static void put_table(const struct results *results, const struct calls *calls,
		      const struct neighbours *neighbours, const struct event_report *event,
		      const struct terminal *terminal)
{
	const struct names *names = results->now.names;
	const bool of_callers = neighbours == &calls->callers;
	const size_t shown = MIN(output_top(&results->options), neighbours->list.count);
	struct text_table table;
	text_table_init(&table, 3,
			HEADINGS("of it", "of all",
				 event_is_waits(event->event) ? "waits" : "samples",
				 of_callers ? "called by" : "calls", "binary"));
	if (!of_callers && calls->self.samples) {
		add_shares(&table, calls->self, calls, event);
		text_table_cell(&table, "(its own code)");
		text_table_end_row(&table);
	}
	for (size_t i = 0; i < shown; i++) {
		const struct call *call = &neighbours->list.items[i];
		add_shares(&table, call->weight, calls, event);
		if (call->function == TRUNCATED_CALLER) {
			text_table_cell(&table, TRUNCATED_NAME);
		} else {
			CLEANUP(freep) char *title = shown_title(names, call->function);
			text_table_cell(&table, "%s%s", title,
					call->is_real ? "" :
					of_callers    ? " (inlined there)" :
							" (inlined)");
			text_table_cell(
				&table, "%s",
				basename(names_function(names, call->function)->binary->name));
		}
		text_table_end_row(&table);
	}
	text_table_more(&table, neighbours->list.count - shown);
	text_table_finish(&table, terminal);
}

static void put_text(const struct results *results, const struct output_job *job,
		     const struct event_report *event, const struct terminal *terminal)
{
	const struct selection *selection = job->state;
	CLEANUP(calls_deinit) struct calls calls = find_calls(results, selection, event->event);
	CLEANUP(freep) char *title = shown_title(results->now.names, selection->first);
	buffer_put_u8(&terminal->outbuf->bytes, '\n');
	terminal_say(terminal, TONE_BOLD, "%s in %s: total %.2f%%, self %.2f%%", title,
		     basename(names_function(results->now.names, selection->first)->binary->name),
		     weight_share(calls.total, event->all.weight),
		     weight_share(calls.self, event->all.weight));
	if (calls.callers.list.count)
		put_table(results, &calls, &calls.callers, event, terminal);
	if (calls.callees.list.count)
		put_table(results, &calls, &calls.callees, event, terminal);
}

static void put_rows(struct json *json, const char *key, const struct neighbours *neighbours)
{
	json_begin(json, key, '[');
	VECTOR_FOR_EACH (call, &neighbours->list) {
		json_begin(json, NULL, '{');
		if (call->function == TRUNCATED_CALLER) {
			json_text(json, "name", TRUNCATED_NAME);
			json_text(json, "qualifier", NULL);
			json_text(json, "binary", UNKNOWN_NAME);
		} else {
			json_function(json, call->function);
		}
		json_weight(json, call->weight);
		json_flag(json, "inlined", !call->is_real);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_json(const struct results *results, const struct output_job *job,
		     const struct event_report *event, struct json *json)
{
	const struct selection *selection = job->state;
	CLEANUP(calls_deinit) struct calls calls = find_calls(results, selection, event->event);
	json_begin(json, "calls", '{');
	json_function(json, selection->first);
	json_weight(json, calls.self);
	json_total(json, calls.total);
	put_rows(json, "callers", &calls.callers);
	put_rows(json, "callees", &calls.callees);
	json_end(json, '}');
}

static struct error *prepare(const struct results *results, struct output_job *job)
{
	job->state = must_calloc(1, sizeof(struct selection));
	struct error *err =
		selection_find(job->state, &results->now, job->value, !results->options.no_inline);
	bool has_stacks = false;
	VECTOR_FOR_EACH (event, &results->now.report->events)
		has_stacks |= event->tally.has_stacks;
	if (!has_stacks)
		NOTE(results->now.report, "The samples have no stacks, so --callers sees only "
					  "inlined calls; record with -g.");
	return error_with_status(err, STATUS_USAGE);
}

static void release(void *selection)
{
	selection_deinit(selection);
	free(selection);
}

const struct output callers_output = {
	.option = "callers",
	.help = "show a function's callers and callees",
	.kind = OUTPUT_SECTION,
	.needs = { .stacks = true, .inlined = true },
	.prepare = prepare,
	.release = release,
	.put_text = put_text,
	.put_json = put_json,
};
