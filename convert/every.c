#include "convert/every.h"

#include <malloc.h>

#include "convert/profile/restate.h"

#define TRIM_INTERVAL (10 * NS_PER_S)

static struct every *every_of(struct metronome *metronome)
{
	return CONTAINER_OF(metronome, struct every, metronome);
}

static struct error *open_next(struct every *every, uint64_t from)
{
	struct pipeline *pipeline = every->metronome.pipeline;
	const uint64_t to = saturating_add(from, every->length);
	const uint64_t wall_time = pipeline->recording.host.wall_time;
	every->metronome.due = to < every->last_to ? to : UINT64_MAX;
	pipeline->sinks.count = every->lasting_sinks;
	return every->open(every, (struct interval_stamp){ ++every->number,
							   wall_time ? wall_time + from : 0 });
}

static struct error *begin(struct metronome *metronome)
{
	struct filter *filter = &metronome->pipeline->filter;
	/* What the recorder says of the whole run must not be set against a part. */
	filter->is_active = true;
	every_of(metronome)->last_to = filter->to;
	return open_next(every_of(metronome), filter->from);
}

static struct event_totals totals_since(struct event_totals now, struct event_totals before)
{
	return (struct event_totals){
		.lost = now.lost - MIN(now.lost, before.lost),
		.dropped_samples =
			now.dropped_samples - MIN(now.dropped_samples, before.dropped_samples),
		.dropped_stacks =
			now.dropped_stacks - MIN(now.dropped_stacks, before.dropped_stacks),
		.time_enabled = now.time_enabled - MIN(now.time_enabled, before.time_enabled),
		.time_running = now.time_running - MIN(now.time_running, before.time_running),
	};
}

static struct error *end_counting(struct pipeline *pipeline, uint64_t end)
{
	pipeline->filter.to = end;
	TRY(waits_share(&pipeline->waits, pipeline->start_time + end));
	profile_extend(&pipeline->profile, end);
	return pipeline_finish_sinks(pipeline);
}

static void forget_files(struct pipeline *pipeline, uint64_t time)
{
	const struct table *builds = &pipeline->model.finder.catalog->builds;
	CLEANUP(table_deinit) struct table in_use;
	table_init(&in_use, 0);
	for (uint32_t i = 0; i < builds->count; i++) {
		const struct build *build = table_pointer_at(builds, i);
		if (build->spooled_at)
			table_intern(&in_use, key_number(build->spooled_at - 1));
	}
	recording_forget(&pipeline->recording, time, &in_use);
}

/* Whatever holds locations or binaries starts afresh, so that the model can drop them. */
static void restart_counting(struct pipeline *pipeline, uint64_t start)
{
	struct model *model = &pipeline->model;
	report_deinit(&pipeline->report);
	profile_restart(&pipeline->profile, start);
	unwinder_deinit(&pipeline->unwinder);
	focus_judge_destroy(pipeline->judge);

	struct kept_stacks kept = { 0 };
	waits_restart(&pipeline->waits, &kept);
	model_sweep(model, &pipeline->names, &kept, pipeline->start_time + start);
	VECTOR_FREE(&kept.list);
	python_sweep(&pipeline->python);
	forget_files(pipeline, pipeline->start_time + start);
#ifdef __GLIBC__
	/* Or a large program's debug information would stay resident long after it was freed. */
	if (start / TRIM_INTERVAL != pipeline->interval_start / TRIM_INTERVAL)
		malloc_trim(0);
#endif

	pipeline->interval_start = pipeline->filter.from = start;
	pipeline->filter.passed = pipeline->filter.refused = 0;
	unwinder_init(&pipeline->unwinder, model);
	if (pipeline->judge)
		pipeline->judge = focus_judge_create(&pipeline->filter, &pipeline->profile);
}

/* While it is written, the recording's running totals and its end are those of the interval. */
static struct error *write_interval(struct every *every, bool is_last)
{
	struct pipeline *pipeline = every->metronome.pipeline;
	struct recording *recording = &pipeline->recording;
	const bool had_end = recording->has_end;
	const struct end_fact end = recording->end;
	if (!is_last) {
		recording->has_end = true;
		recording->end =
			(struct end_fact){ .time = pipeline->start_time + every->metronome.due };
	}
	VECTOR_FOR_EACH (event, &recording->events.list) {
		if (every->counted.count == (*event)->index)
			VECTOR_PUSH(&every->counted, (struct event_totals){ 0 });
		struct event_totals *counted = &every->counted.items[(*event)->index];
		const struct event_totals so_far = (*event)->totals;
		(*event)->totals = totals_since(so_far, *counted);
		*counted = so_far;
	}
	struct error *err = is_last ? NULL : end_counting(pipeline, every->metronome.due);
	if (!err) {
		pipeline_build_report(pipeline);
		pipeline->report.is_interval = true;
		report_add_notes(&pipeline->report, &pipeline->names, &pipeline->filter);
		err = every->write(every);
	}
	VECTOR_FOR_EACH (event, &recording->events.list)
		(*event)->totals = every->counted.items[(*event)->index];
	recording->has_end = had_end;
	recording->end = end;
	return err;
}

static struct error *tick(struct metronome *metronome)
{
	struct every *every = every_of(metronome);
	struct pipeline *pipeline = metronome->pipeline;
	const uint64_t now = metronome->due;
	TRY(write_interval(every, false));
	pipeline->filter.to = every->last_to;
	restart_counting(pipeline, now);
	TRY(open_next(every, now));
	pipeline_start_sinks(pipeline, every->lasting_sinks);
	for (size_t i = every->lasting_sinks; i < pipeline->sinks.count; i++) {
		if (pipeline->sinks.items[i]->mapping)
			restate_tasks(&pipeline->model, pipeline->sinks.items[i]);
	}
	return NULL;
}

void every_attach(struct every *every, struct pipeline *pipeline)
{
	every->lasting_sinks = pipeline->sinks.count;
	every->metronome = (struct metronome){ .begin = begin, .tick = tick };
	metronome_attach(&every->metronome, pipeline);
}

void every_deinit(struct every *every)
{
	VECTOR_FREE(&every->counted);
}

struct error *every_finish(struct every *every)
{
	return write_interval(every, true);
}
