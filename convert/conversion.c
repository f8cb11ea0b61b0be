#include "convert/conversion.h"

#include <unistd.h>

#include "convert/every.h"
#include "convert/inputs.h"
#include "convert/live/live.h"
#include "convert/push/pyroscope.h"
#include "convert/sum.h"
#include "libutil/os/io.h"
#include "libutil/stream/block.h"

struct conversion {
	const struct options *options;
	struct catalog catalog;
	struct catalog base_catalog; /* With --every, as each interval clears the other. */
	struct inputs inputs;
	struct input *base; /* The last of the inputs with --diff, else NULL. */
	struct pipeline *now, *before;
	struct outputs outputs;
	struct diff diff;
	struct every every;
	struct uploads *uploads;
	struct sample_sink *live;
	struct metronome live_ticks;
	bool is_complete;
};

static void close_live(struct conversion *conversion)
{
	if (conversion->live)
		conversion->live->destroy(TAKE(conversion->live));
}

static void conversion_deinit(struct conversion *conversion)
{
	close_live(conversion);
	uploads_destroy(conversion->uploads);
	outputs_deinit(&conversion->outputs);
	every_deinit(&conversion->every);
	diff_deinit(&conversion->diff);
	pipeline_destroy(conversion->now);
	pipeline_destroy(conversion->before);
	inputs_deinit(&conversion->inputs);
	catalog_deinit(&conversion->catalog);
	catalog_deinit(&conversion->base_catalog);
}

/* The first that has samples; with --diff, the first of those that is compared, if any is. */
static const struct event *choose_main_event(const struct results *results)
{
	const struct event *first = NULL;
	VECTOR_FOR_EACH (item, &results->now.report->events) {
		if (weight_is_none(item->all.weight))
			continue;
		if (!results->diff || diff_of_event(results->diff, item->event))
			return item->event;
		first = first ? first : item->event;
	}
	return first;
}

static struct error *compare(struct conversion *conversion, struct results *results)
{
	const struct options *options = conversion->options;
	if (options->normalize)
		pipeline_normalize(conversion->before, results->now.report);
	results->base = pipeline_counted(conversion->before);
	results->diff = &conversion->diff;
	diff_deinit(&conversion->diff);
	conversion->diff = (struct diff){ .base_name = input_name(conversion->base),
					  .is_normalized = options->normalize,
					  .with_inlined = !options->output.no_inline };
	return diff_build(&conversion->diff, &results->base, &results->now);
}

static struct error *write_outputs(struct conversion *conversion)
{
	const struct options *options = conversion->options;
	struct results results = { .now = pipeline_counted(conversion->now),
				   .options = options->output,
				   .jobs = conversion->outputs.jobs.items,
				   .job_count = conversion->outputs.jobs.count };
	if (conversion->base)
		TRY(compare(conversion, &results));
	results.main_event = choose_main_event(&results);
	VECTOR_FOR_EACH (job, &conversion->outputs.jobs)
		results.draws_main_event |= job->output->shows_one_event;
	TRY(outputs_write(&conversion->outputs, &results));
	if (conversion->uploads)
		pyroscope_push(conversion->uploads, options->push_url, &results);
	return NULL;
}

static struct error *open_outputs(struct conversion *conversion, const struct interval_stamp *stamp)
{
	const struct options *options = conversion->options;
	outputs_close(&conversion->outputs);
	return outputs_open(&conversion->outputs, options->requests.items, options->requests.count,
			    stamp);
}

static void open_sinks(struct conversion *conversion)
{
	struct pipeline *pipeline = conversion->now;
	const struct counted input = pipeline_counted(pipeline);
	VECTOR_FOR_EACH (job, &conversion->outputs.jobs) {
		if (!job->output->open_sink)
			continue;
		job->sink = job->output->open_sink(&input, job);
		VECTOR_PUSH(&pipeline->sinks, job->sink);
	}
}

static struct error *read_base(struct conversion *conversion)
{
	if (!conversion->base)
		return NULL;
	TRY(input_feed(conversion->base, conversion->before, &conversion->is_complete));
	pipeline_report(conversion->before);
	return NULL;
}

static struct error *tick_live(struct metronome *metronome)
{
	metronome->due = live_tick(CONTAINER_OF(metronome, struct conversion, live_ticks)->live,
				   metronome->due);
	return NULL;
}

static struct error *begin_live(struct metronome *metronome)
{
	metronome->due = LIVE_FIRST_TICK;
	return NULL;
}

static void attach_live(struct conversion *conversion)
{
	const struct options *options = conversion->options;
	const struct live_settings settings = {
		.fd = outputs_take_stdout(&conversion->outputs) ? STDERR_FILENO : STDOUT_FILENO,
		.top = options->output.top,
		.by_total = options->pipeline.report.sorts_by_total,
		.weigh_samples = options->output.weigh_samples,
		.recorder = options->ready_fd ? getppid() : 0,
	};
	conversion->live = live_create(settings, &conversion->now->model);
	VECTOR_PUSH(&conversion->now->sinks, conversion->live);
	conversion->live_ticks = (struct metronome){ .begin = begin_live, .tick = tick_live };
	metronome_attach(&conversion->live_ticks, conversion->now);
}

/* No use reading on if no output has a reader any more; but --push and --live have their own. */
static void attach_watchers(struct conversion *conversion)
{
	conversion->outputs.has_other_readers = conversion->uploads || conversion->options->live;
	VECTOR_PUSH(&conversion->now->sinks, &conversion->outputs.watch);
	if (conversion->options->live)
		attach_live(conversion);
}

static struct error *convert_one(struct conversion *conversion)
{
	attach_watchers(conversion);
	open_sinks(conversion);
	/* The input may be a live pipe, which must not be kept waiting. */
	TRY(input_feed(conversion->inputs.list.items, conversion->now, &conversion->is_complete));
	close_live(conversion);
	pipeline_report(conversion->now);
	TRY(read_base(conversion));
	return write_outputs(conversion);
}

static struct error *add_input(struct conversion *conversion, struct sum *sum, struct input *input)
{
	CLEANUP(pipeline_destroyp) struct pipeline *pipeline = NULL;
	TRY(pipeline_create(&conversion->options->pipeline, &conversion->catalog, &pipeline));
	const struct counted counted = pipeline_counted(pipeline);
	const size_t first_sink = pipeline->sinks.count;
	VECTOR_FOR_EACH (job, &conversion->outputs.jobs) {
		if (job->sink)
			VECTOR_PUSH(&pipeline->sinks, job->output->open_sink(&counted, job));
	}
	sum_prepare(sum, pipeline);
	struct error *err = input_feed(input, pipeline, &conversion->is_complete);
	if (!err)
		err = sum_add(sum, pipeline);
	for (size_t i = first_sink; i < pipeline->sinks.count; i++)
		pipeline->sinks.items[i]->destroy(pipeline->sinks.items[i]);
	return err;
}

static struct error *convert_sum(struct conversion *conversion)
{
	open_sinks(conversion);
	struct sum sum = { .pipeline = conversion->now };
	VECTOR_FOR_EACH (input, &conversion->inputs.list) {
		if (input != conversion->base)
			TRY(add_input(conversion, &sum, input));
	}
	TRY(sum_finish(&sum));
	TRY(read_base(conversion));
	return write_outputs(conversion);
}

static struct error *open_interval(struct every *every, struct interval_stamp stamp)
{
	struct conversion *conversion = CONTAINER_OF(every, struct conversion, every);
	TRY(open_outputs(conversion, &stamp));
	open_sinks(conversion);
	return NULL;
}

static struct error *write_interval(struct every *every)
{
	struct conversion *conversion = CONTAINER_OF(every, struct conversion, every);
	TRY(write_outputs(conversion));
	/* Before what their sinks point to is let go. */
	return outputs_end_interval(&conversion->outputs);
}

static struct error *convert_intervals(struct conversion *conversion)
{
	TRY(read_base(conversion));
	attach_watchers(conversion);
	conversion->every = (struct every){ .length = conversion->options->every,
					    .open = open_interval,
					    .write = write_interval };
	every_attach(&conversion->every, conversion->now);
	TRY(input_feed(conversion->inputs.list.items, conversion->now, &conversion->is_complete));
	close_live(conversion);
	TRY(every_finish(&conversion->every));
	return conversion->uploads ? uploads_finish(conversion->uploads) : NULL;
}

static struct error *open_inputs(struct conversion *conversion)
{
	const struct options *options = conversion->options;
	struct inputs *inputs = &conversion->inputs;
	VECTOR_FOR_EACH (path, &options->inputs) {
		/* The recorder writes nothing before we say that we are ready. */
		if (options->ready_fd)
			TRY(inputs_add_unseen(inputs, *path, &kprof_format));
		else
			TRY(inputs_add(inputs, *path, options->format));
	}
	if (options->base) {
		TRY(error_prefix(inputs_add(inputs, options->base, options->format), "--diff"));
		conversion->base = &inputs->list.items[inputs->list.count - 1];
	}
	VECTOR_FOR_EACH (input, &inputs->list)
		VECTOR_PUSH(&conversion->outputs.inputs, input->source.status);
	const bool is_aggregate = inputs->list.items[0].format->is_aggregate;
	if (is_aggregate && (options->every || options->live))
		return error_with_status(
			error_new("%s is a pprof profile, whose samples have no time for --%s",
				  input_name(inputs->list.items),
				  options->live	    ? "live" :
				  options->push_url ? "push" :
						      "every"),
			STATUS_USAGE);
	conversion->outputs.no_records = options->inputs.count > 1 ? "a sum of several inputs" :
					 is_aggregate		   ? "a pprof profile" :
								     NULL;
	return NULL;
}

/* Finds every mistake that can be found before a record is read. */
static struct error *set_up(struct conversion *conversion)
{
	const struct options *options = conversion->options;
	TRY(catalog_init(&conversion->catalog, &options->sources));
	TRY(pipeline_create(&options->pipeline, &conversion->catalog, &conversion->now));
	TRY(open_inputs(conversion));
	if (options->base && options->every)
		TRY(catalog_init(&conversion->base_catalog, &options->sources));
	if (options->base)
		TRY(pipeline_create(&options->pipeline,
				    options->every ? &conversion->base_catalog :
						     &conversion->catalog,
				    &conversion->before));
	/* Intervals open theirs anew, once the recording has said when it started. */
	TRY(open_outputs(conversion, options->every ? &(struct interval_stamp){ 1, 1 } : NULL));
	if (options->push_url)
		TRY(error_prefix(uploads_create(conversion->inputs.list.items[0].source.is_seekable,
						UPLOADS_MAX_BYTES, &conversion->uploads),
				 "--push"));
	if (!options->ready_fd)
		return NULL;
	CLEANUP(closep) const int ready_fd = options->ready_fd;
	const uint8_t word = options->live ? READY_TO_DRAW : READY_TO_READ;
	/* It may have stopped waiting. */
	succeeded(io_write(ready_fd, "to the recorder", (struct span){ &word, sizeof(word) }));
	return NULL;
}

struct error *conversion_run(const struct options *options, bool *is_complete)
{
	CLEANUP(conversion_deinit)
	struct conversion conversion = { .options = options, .is_complete = true };
	TRY(set_up(&conversion));
	struct error *err = options->every	      ? convert_intervals(&conversion) :
			    options->inputs.count > 1 ? convert_sum(&conversion) :
							convert_one(&conversion);
	*is_complete = conversion.is_complete;
	return err;
}
