#include "convert/metronome.h"

#include "libutil/text.h"

/* A damaged time must not fill the disk with empty intervals. */
#define MAX_TICKS_AT_ONCE 10000

static struct error *begin(struct metronome *metronome)
{
	if (metronome->has_begun)
		return NULL;
	metronome->has_begun = true;
	TRY(pipeline_place_start(metronome->pipeline));
	return metronome->begin(metronome);
}

static uint64_t due_time(const struct metronome *metronome)
{
	const uint64_t start = metronome->pipeline->start_time;
	return start ? saturating_add(start, metronome->due) : UINT64_MAX;
}

/* A wait that ends just as an interval does is all in that interval. */
static bool is_past(const struct metronome *metronome, const struct record *record)
{
	const uint64_t due = due_time(metronome);
	return record->time > due || (record->time == due && record->type == PERF_RECORD_SAMPLE);
}

/* For all that is due before `time`. */
static struct error *tick_until(struct metronome *metronome, uint64_t time)
{
	const uint64_t from = due_time(metronome);
	for (size_t ticks = 0; due_time(metronome) < time; ticks++) {
		TRY(metronome->tick(metronome));
		const uint64_t step = due_time(metronome) - from;
		if (!ticks && (time - from) / MAX(step, 1) > MAX_TICKS_AT_ONCE)
			return error_advise(error_new("the input has no record for %s, which is "
						      "more than %d intervals",
						      text_duration(time - from).text,
						      MAX_TICKS_AT_ONCE),
					    "choose longer ones, or convert it as a whole");
	}
	return NULL;
}

static struct error *push(struct stage *stage, const struct batch *batch)
{
	struct metronome *metronome = CONTAINER_OF(stage, struct metronome, stage);
	TRY(begin(metronome));
	const struct record *end = batch->records + batch->count;
	for (const struct record *first = batch->records, *next = first; first < end;
	     first = next) {
		if (is_past(metronome, first))
			TRY(tick_until(
				metronome,
				saturating_add(first->time, first->type == PERF_RECORD_SAMPLE)));
		/* Where the input does not say when it started, its first sample does. */
		for (next++;
		     next < end && metronome->pipeline->start_time && !is_past(metronome, next);)
			next++;
		TRY(stage->next->push(
			stage->next,
			&(struct batch){ .records = first, .count = (size_t)(next - first) }));
	}
	if (!batch->complete_before)
		return NULL;
	TRY(stage->next->push(stage->next,
			      &(struct batch){ .complete_before = batch->complete_before }));
	/* The last round may promise a little more than was recorded. */
	return tick_until(metronome, batch->complete_before - 1);
}

static struct error *finish(struct stage *stage)
{
	struct metronome *metronome = CONTAINER_OF(stage, struct metronome, stage);
	const struct recording *recording = &metronome->pipeline->recording;
	TRY(begin(metronome));
	if (recording->has_end)
		TRY(tick_until(metronome, recording->end.time));
	return stage->next->finish(stage->next);
}

void metronome_attach(struct metronome *metronome, struct pipeline *pipeline)
{
	metronome->stage =
		(struct stage){ .push = push, .finish = finish, .next = pipeline->first_stage };
	metronome->pipeline = pipeline;
	pipeline->first_stage = &metronome->stage;
}
