/*
 * longest_waits: single waits, each with its time, to find a stall that sums would hide.
 * Only so many are kept of each stack, or the timeouts of idle threads would crowd out the rest.
 */
#include <inttypes.h>

#include "convert/output/summary/json_writer.h"
#include "convert/output/summary/text_table.h"
#include "convert/profile/adoption.h"
#include "convert/report/shown.h"

#define KEPT_OF_A_STACK 20
#define SHOWN_OF_A_STACK 3
#define MOST_IN_JSON 100
#define CALLS_SHOWN 5

struct long_wait {
	uint64_t from, to;
	uint32_t event;
	uint32_t pid, tid;
	struct comm_text comm;
	struct profile_stack stack;
	size_t rank; /* Among those of its stack. */
};

struct long_waits {
	VECTOR(struct long_wait) list; /* The longest first. */
};

struct longest {
	struct sample_sink sink;
	struct profile *profile;
	struct table by_stack; /* struct long_waits */
	struct long_waits all; /* Once the input has ended. */
};

/* perf record --off-cpu writes one sum for each stack, at a made-up time. */
static bool has_single_waits(const struct event *event)
{
	return event->is_off_cpu ||
	       (event->attr.sample_max_stack == CONVERTED_CHAINS && event_is_waits(event));
}

static int longest_first(const void *left, const void *right)
{
	const struct long_wait *a = left, *b = right;
	const int order = COMPARE(b->to - b->from, a->to - a->from);
	return order		  ? order :
	       a->from != b->from ? COMPARE(a->from, b->from) :
				    COMPARE(a->tid, b->tid);
}

static void keep_if_long(struct longest *longest, struct long_wait wait)
{
	struct long_waits *kept = table_ensure(
		&longest->by_stack, key_bytes(&wait.stack, sizeof(wait.stack), wait.event));
	size_t at = kept->list.count;
	if (at < KEPT_OF_A_STACK)
		VECTOR_PUSH(&kept->list, wait);
	for (; at && longest_first(&wait, &kept->list.items[at - 1]) < 0; at--) {
		if (at < KEPT_OF_A_STACK)
			kept->list.items[at] = kept->list.items[at - 1];
		kept->list.items[at - 1] = wait;
	}
}

static void take_wait(struct sample_sink *sink, const struct resolved *sample)
{
	if (!has_single_waits(sample->event))
		return;
	struct longest *longest = CONTAINER_OF(sink, struct longest, sink);
	const uint64_t to = sample->elapsed + !sample->record;
	const struct long_wait wait = { .from = to - MIN(to, sample->sample.period),
					.to = to,
					.event = sample->event->index,
					.pid = sample->thread->process->pid,
					.tid = sample->thread->tid,
					.comm = thread_comm(sample->thread),
					.stack = profile_stack_of(longest->profile, sample) };
	keep_if_long(longest, wait);
}

static void adopt(struct sample_sink *sink, struct sample_sink *other, struct adoption *adoption)
{
	VECTOR_FOR_EACH (item, &CONTAINER_OF(other, struct longest, sink)->all.list) {
		struct long_wait wait = *item;
		wait.from += adoption->shift;
		wait.to += adoption->shift;
		wait.event = adoption->events[wait.event];
		wait.stack = adoption_stack(adoption, wait.stack);
		keep_if_long(CONTAINER_OF(sink, struct longest, sink), wait);
	}
}

static struct error *gather(struct sample_sink *sink)
{
	struct longest *longest = CONTAINER_OF(sink, struct longest, sink);
	for (uint32_t i = 0; i < longest->by_stack.count; i++) {
		const struct long_waits *kept = table_value(&longest->by_stack, i);
		VECTOR_FOR_EACH (wait, &kept->list) {
			wait->rank = (size_t)(wait - kept->list.items);
			VECTOR_PUSH(&longest->all.list, *wait);
		}
	}
	VECTOR_SORT(&longest->all.list, longest_first);
	return NULL;
}

static void destroy(struct sample_sink *sink)
{
	struct longest *longest = CONTAINER_OF(sink, struct longest, sink);
	for (uint32_t i = 0; i < longest->by_stack.count; i++)
		VECTOR_FREE(&((struct long_waits *)table_value(&longest->by_stack, i))->list);
	table_deinit(&longest->by_stack);
	VECTOR_FREE(&longest->all.list);
	free(longest);
}

/* With no waits it takes no samples, which spares a call for each. */
static void start(struct sample_sink *sink, bool can_unwind)
{
	(void)can_unwind;
	const struct profile *profile = CONTAINER_OF(sink, struct longest, sink)->profile;
	VECTOR_FOR_EACH (event, &profile->model->recording->events.list) {
		if (has_single_waits(*event))
			sink->sample = take_wait;
	}
}

static struct sample_sink *open_sink(const struct counted *input, struct output_job *job)
{
	(void)job;
	struct longest *longest = must_calloc(1, sizeof(*longest));
	longest->sink = (struct sample_sink){
		.start = start, .finish = gather, .adopt = adopt, .destroy = destroy
	};
	longest->profile = input->profile;
	table_init(&longest->by_stack, sizeof(struct long_waits));
	return &longest->sink;
}

/* The call that blocked, and its nearest callers. */
static void add_calls(struct text_table *table, const struct results *results,
		      struct profile_stack stack)
{
	CLEANUP(shown_frames_deinit) struct shown_frames frames = { 0 };
	shown_set_stack(&frames, &results->now, report_blocking_call(results->now.profile, stack),
			!results->options.no_inline);
	size_t first = 0;
	while (first < frames.list.count && frames.list.items[first].is_inlined)
		first++;
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	const size_t end = MIN(frames.list.count, first + CALLS_SHOWN);
	for (size_t i = first; i < end; i++)
		buffer_printf(
			&text, "%s%s", i > first ? " < " : "",
			names_function(results->now.names, frames.list.items[i].function)->name);
	if (end == frames.list.count && stack_mark(stack.kind))
		buffer_printf(&text, "%s%s", end ? " < " : "", stack_mark(stack.kind));
	text_table_cell(table, "%s", buffer_text(&text));
}

static void put_text(const struct results *results, const struct output_job *job,
		     const struct event_report *event, const struct terminal *terminal)
{
	if (!has_single_waits(event->event))
		return;
	struct text_table table;
	text_table_init(&table, 4,
			HEADINGS("longest", "time (s)", "tid", "comm", "in, and called by"));
	size_t room = output_top(&results->options);
	VECTOR_FOR_EACH (wait, &CONTAINER_OF(job->sink, struct longest, sink)->all.list) {
		if (!room || wait->event != event->event->index || wait->rank >= SHOWN_OF_A_STACK)
			continue;
		room--;
		/* As --time takes it, and rounded outward. */
		const uint64_t from = wait->from / NS_PER_US,
			       to = (wait->to + NS_PER_US - 1) / NS_PER_US;
		text_table_cell(&table, "%s", text_duration(wait->to - wait->from).text);
		text_table_cell(&table, "%.6f,%.6f", (double)from / 1e6, (double)to / 1e6);
		text_table_cell(&table, "%" PRId32, (int32_t)wait->tid);
		text_table_cell(&table, "%s", wait->comm.text);
		add_calls(&table, results, wait->stack);
	}
	text_table_finish(&table, terminal);
}

static void put_wait(struct json *json, const struct long_wait *wait)
{
	const struct results *results = json->results;
	CLEANUP(shown_frames_deinit) struct shown_frames frames = { 0 };
	shown_set_stack(&frames, &results->now, wait->stack, !results->options.no_inline);
	json_begin(json, NULL, '{');
	json_number(json, "from_ns", wait->from);
	json_number(json, "to_ns", wait->to);
	json_id(json, "pid", wait->pid);
	json_id(json, "tid", wait->tid);
	json_text(json, "comm", wait->comm.text);
	json_begin(json, "stack", '[');
	if (stack_mark(wait->stack.kind))
		json_text(json, NULL, stack_mark(wait->stack.kind));
	for (size_t i = frames.list.count; i--;)
		json_text(json, NULL,
			  names_function(results->now.names, frames.list.items[i].function)->name);
	json_end(json, ']');
	json_end(json, '}');
}

static void put_json(const struct results *results, const struct output_job *job,
		     const struct event_report *event, struct json *json)
{
	if (!has_single_waits(event->event))
		return;
	size_t room = MAX(MOST_IN_JSON, output_top(&results->options));
	json_begin(json, "longest_waits", '[');
	VECTOR_FOR_EACH (wait, &CONTAINER_OF(job->sink, struct longest, sink)->all.list) {
		if (!room || wait->event != event->event->index)
			continue;
		room--;
		put_wait(json, wait);
	}
	json_end(json, ']');
}

const struct output longest_waits_output = {
	.kind = OUTPUT_SECTION,
	.comes_with_symbols = true,
	.open_sink = open_sink,
	.put_text = put_text,
	.put_json = put_json,
};
