#include "convert/conversion.h"

#include <inttypes.h>

#include "convert/interrupt.h"
#include "libutil/os/log.h"

struct input {
	struct source source;
	const struct input_format *format;
	struct pipeline *pipeline; /* NULL if there is no such input. */
};

struct conversion {
	const struct options *options;
	struct catalog catalog;
	struct input now, base;
	struct outputs outputs;
	struct diff diff;
};

static void input_deinit(struct input *input)
{
	pipeline_destroy(input->pipeline);
	if (input->source.chunk)
		source_deinit(&input->source);
}

static void conversion_deinit(struct conversion *conversion)
{
	outputs_deinit(&conversion->outputs);
	diff_deinit(&conversion->diff);
	input_deinit(&conversion->now);
	input_deinit(&conversion->base);
	catalog_deinit(&conversion->catalog);
}

static struct error *input_open(struct conversion *conversion, struct input *input,
				const char *path)
{
	const struct options *options = conversion->options;
	TRY(pipeline_create(&options->pipeline, &conversion->catalog, &input->pipeline));
	TRY(source_open(&input->source, path));
	VECTOR_PUSH(&conversion->outputs.inputs, input->source.status);
	if (!input->source.is_seekable)
		interrupt_read_on();
	input->format = options->format;
	return input_identify(&input->source, &input->format);
}

static bool say_damage(const struct input *input)
{
	const struct recording *recording = &input->pipeline->recording;
	const char *name = input->source.name;
	VECTOR_FOR_EACH (reason, &recording->damage)
		log_problem("%s: %s", name, *reason);
	if (recording->damage_count > recording->damage.count)
		log_problem("%s: and %" PRIu64 " more such faults", name,
			    recording->damage_count - recording->damage.count);
	if (recording->bad_records)
		log_problem("%s: skipped %" PRIu64 " record%s, malformed or of no known event",
			    name, recording->bad_records, text_plural(recording->bad_records));
	return recording_is_complete(recording);
}

static struct counted counted_by(struct pipeline *pipeline)
{
	return (struct counted){ &pipeline->profile, &pipeline->names, &pipeline->report };
}

/* The first that has samples; with --diff, the first of those that is compared, if any is. */
static const struct event *choose_main_event(const struct results *results)
{
	const struct event *first = NULL;
	VECTOR_FOR_EACH (item, &results->now.report->events) {
		if (!item->all.weight.samples)
			continue;
		if (!results->diff || diff_of_event(results->diff, item->event))
			return item->event;
		first = first ? first : item->event;
	}
	return first;
}

static struct error *write_outputs(struct conversion *conversion)
{
	const struct options *options = conversion->options;
	struct results results = { .now = counted_by(conversion->now.pipeline),
				   .options = options->output,
				   .jobs = conversion->outputs.jobs.items,
				   .job_count = conversion->outputs.jobs.count };
	if (options->base) {
		if (options->normalize)
			pipeline_normalize(conversion->base.pipeline, results.now.report);
		results.base = counted_by(conversion->base.pipeline);
		results.diff = &conversion->diff;
		conversion->diff = (struct diff){ .base_name = conversion->base.source.name,
						  .is_normalized = options->normalize,
						  .with_inlined = !options->output.no_inline };
		TRY(diff_build(&conversion->diff, &results.base, &results.now));
	}
	results.main_event = choose_main_event(&results);
	VECTOR_FOR_EACH (job, &conversion->outputs.jobs)
		results.draws_main_event |= job->output->shows_one_event;
	return outputs_write(&conversion->outputs, &results);
}

static void open_sinks(struct outputs *outputs, struct pipeline *pipeline)
{
	const struct counted input = counted_by(pipeline);
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (!job->output->open_sink)
			continue;
		job->sink = job->output->open_sink(&input, job);
		VECTOR_PUSH(&pipeline->sinks, job->sink);
	}
	VECTOR_PUSH(&pipeline->sinks, &outputs->watch);
}

struct error *conversion_run(const struct options *options, bool *is_complete)
{
	CLEANUP(conversion_deinit) struct conversion conversion = { .options = options };
	struct input *now = &conversion.now, *base = &conversion.base;
	TRY(catalog_init(&conversion.catalog, &options->sources));
	TRY(input_open(&conversion, now, options->input));
	if (options->base)
		TRY(error_prefix(input_open(&conversion, base, options->base), "--diff"));
	TRY(outputs_open(&conversion.outputs, options->requests.items, options->requests.count));
	open_sinks(&conversion.outputs, now->pipeline);
	/* The input may be a live pipe, which must not be kept waiting. */
	TRY(pipeline_run(now->pipeline, now->format, &now->source));
	*is_complete = say_damage(now);
	if (options->base) {
		TRY(pipeline_run(base->pipeline, base->format, &base->source));
		*is_complete &= say_damage(base);
	}
	return write_outputs(&conversion);
}
