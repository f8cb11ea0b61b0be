#include "convert/pipeline.h"

#include <errno.h>

#include "convert/order/order.h"
#include "convert/report/diff.h"

struct error *pipeline_create(const struct pipeline_settings *settings, struct catalog *catalog,
			      struct pipeline **out)
{
	struct pipeline *pipeline = *out = must_calloc(1, sizeof(*pipeline));
	pipeline->settings = settings;
	recording_init(&pipeline->recording);
	python_init(&pipeline->python, &pipeline->model);
	filter_init(&pipeline->filter, &settings->filter);
	pipeline_init_stage(pipeline);
	profile_init(&pipeline->profile, &pipeline->model, settings->needs);
	VECTOR_PUSH(&pipeline->sinks, &pipeline->profile.sink);
	names_init(&pipeline->names, &pipeline->model, settings->needs.lines);
	TRY(model_init(&pipeline->model, &pipeline->recording, catalog));
	unwinder_init(&pipeline->unwinder, &pipeline->model);
	VECTOR_FOR_EACH (argument, &settings->elf_files)
		TRY(supplied_add(&pipeline->supplied, *argument));
	return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline_destroy(pipeline->first_pass);
	focus_judge_destroy(pipeline->judge);
	table_deinit(&pipeline->counters);
	buffer_deinit(&pipeline->sample_copy);
	stack_deinit(&pipeline->stack);
	VECTOR_FREE(&pipeline->sinks);
	VECTOR_FREE(&pipeline->takers);
	report_deinit(&pipeline->report);
	names_deinit(&pipeline->names);
	profile_deinit(&pipeline->profile);
	waits_deinit(&pipeline->waits);
	filter_deinit(&pipeline->filter);
	python_deinit(&pipeline->python);
	unwinder_deinit(&pipeline->unwinder);
	supplied_deinit(&pipeline->supplied);
	model_deinit(&pipeline->model);
	recording_deinit(&pipeline->recording);
	free(pipeline);
}

static struct error *read_input(struct pipeline *pipeline, const struct input_format *format,
				struct source *source)
{
	CLEANUP(order_destroyp) struct stage *order =
		order_create(pipeline->first_stage, ORDER_MEMORY_LIMIT);
	struct error *err = input_read(format, source, &pipeline->recording, order);
	if (!err || err->errnum != ECANCELED)
		return err;
	error_destroy(err);
	return pipeline->first_stage->finish(pipeline->first_stage);
}

/* For --focus and --ignore. It stays until the end, so that the catalog keeps what it loaded. */
static struct error *run_first_pass(struct pipeline *pipeline, const struct input_format *format,
				    struct source *source)
{
	TRY(source_make_seekable(source));
	TRY(pipeline_create(pipeline->settings, pipeline->model.finder.catalog,
			    &pipeline->first_pass));
	struct pipeline *first = pipeline->first_pass;
	first->profile.needs.stacks = true;
	CLEANUP(focus_deinit) struct focus focus;
	focus_init(&focus, &first->profile);
	first->sinks.items[0] = &focus.sink;
	struct error *err = read_input(first, format, source);
	first->sinks.count = 0;
	TRY(err);
	focus_decide(&focus, &first->names, &pipeline->filter);
	return source_seek(source, 0);
}

void pipeline_build_report(struct pipeline *pipeline)
{
	report_build(&pipeline->report, &pipeline->profile, &pipeline->names, &pipeline->filter,
		     pipeline->settings->report);
	pipeline->report.waits = pipeline->wait_event ? &pipeline->waits : NULL;
}

void pipeline_report(struct pipeline *pipeline)
{
	pipeline_build_report(pipeline);
	report_add_notes(&pipeline->report, &pipeline->names, &pipeline->filter);
}

struct error *pipeline_read(struct pipeline *pipeline, const struct input_format *format,
			    struct source *source)
{
	if (pipeline->settings->filter.patterns.count && pipeline->settings->is_streaming) {
		pipeline->profile.needs.stacks = pipeline->profile.needs.addresses = true;
		pipeline->judge = focus_judge_create(&pipeline->filter, &pipeline->profile);
	} else if (pipeline->settings->filter.patterns.count) {
		TRY(run_first_pass(pipeline, format, source));
	}
	return read_input(pipeline, format, source);
}

void pipeline_normalize(struct pipeline *base, const struct report *now)
{
	VECTOR_FOR_EACH (event, &now->events) {
		const struct event_report *before = diff_counterpart(&base->report, event->event);
		if (before && event->all.weight.period)
			profile_scale(&base->profile, before->event->index,
				      event->all.weight.period);
	}
	/* The notes are about what was recorded. */
	CLEANUP(report_deinit) struct report recorded = base->report;
	pipeline_build_report(base);
	VECTOR_FOR_EACH (note, &recorded.notes)
		VECTOR_PUSH(&base->report.notes, must_strdup(*note));
}
