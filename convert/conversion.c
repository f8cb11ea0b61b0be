#include "convert/conversion.h"

#include <inttypes.h>
#include <unistd.h>

#include "convert/interrupt.h"
#include "convert/pipeline.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

/* Only perf.data holds more than names and counts. */
static const struct {
	const char *option;
	mode_t mode;
	bool is_binary;
	void (*write)(const struct results *results, struct sink *sink);
} outputs[OUTPUT_COUNT] = {
	[OUTPUT_PERF_DATA] = { "-o", 0600, true, NULL },
	[OUTPUT_FOLDED] = { "--folded", 0666, false, write_folded },
	[OUTPUT_FLAMEGRAPH] = { "--flamegraph", 0666, false, write_flamegraph },
	[OUTPUT_PPROF] = { "--pprof", 0666, true, write_pprof },
};

struct input {
	struct source source;
	const struct input_format *format;
	struct pipeline *pipeline; /* NULL if there is no such input. */
};

struct conversion {
	const struct options *options;
	struct catalog catalog;
	struct input now, base;
	struct sink sinks[OUTPUT_COUNT];
	struct sink summary;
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
	diff_deinit(&conversion->diff);
	input_deinit(&conversion->now);
	input_deinit(&conversion->base);
	catalog_deinit(&conversion->catalog);
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		sink_deinit(&conversion->sinks[i]);
	sink_deinit(&conversion->summary);
}

static struct error *input_open(struct conversion *conversion, struct input *input,
				const char *path)
{
	const struct options *options = conversion->options;
	TRY(pipeline_create(options, &conversion->catalog, &input->pipeline));
	TRY(source_open(&input->source, path));
	if (!input->source.is_seekable)
		interrupt_read_on();
	input->format = options->format;
	return input_identify(&input->source, &input->format);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_an_input(const struct conversion *conversion, const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (is_same_file(&status, &conversion->now.source.status) ||
		(conversion->base.pipeline &&
		 is_same_file(&status, &conversion->base.source.status)));
}

static struct error *open_output(struct conversion *conversion, enum output_id id)
{
	const char *path = conversion->options->paths[id];
	CLEANUP(freep) char *old = must_format("%s.old", path);
	const bool is_stdout = strcmp(path, "-") == 0;
	const bool displaces_input =
		id == OUTPUT_PERF_DATA && access(path, F_OK) == 0 && is_an_input(conversion, old);
	if (!is_stdout && (displaces_input || is_an_input(conversion, path))) {
		const char *victim = displaces_input ? old : path;
		if (id != OUTPUT_PERF_DATA || conversion->options->names_perf_data)
			return error_with_status(
				error_advise(error_new("%s %s would overwrite the input %s",
						       outputs[id].option, path, victim),
					     "choose another name"),
				STATUS_USAGE);
		log_note("%s is the input, so no perf.data is written; -o names another file",
			 victim);
		return NULL;
	}
	struct sink *sink = &conversion->sinks[id];
	TRY(sink_open(sink, path, outputs[id].mode));
	if (!outputs[id].is_binary || !isatty(sink->file->fd))
		return NULL;
	return error_with_status(error_advise(error_new("%s would write binary data to a terminal",
							outputs[id].option),
					      "name a file, or pipe it into another program"),
				 STATUS_USAGE);
}

static bool is_same_open_file(int a, int b)
{
	struct stat first, second;
	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && is_same_file(&first, &second);
}

/* However their paths are spelt. */
static bool share_place(const struct outfile *a, const struct outfile *b)
{
	if (!a || !b || a->is_stream != b->is_stream)
		return false;
	if (!a->is_stream)
		return is_same_open_file(a->folder_fd, b->folder_fd) &&
		       strcmp(a->base_name, b->base_name) == 0;
	struct stat status;
	const bool discards =
		fstat(a->fd, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(a->fd);
	return !discards && is_same_open_file(a->fd, b->fd);
}

static struct error *open_outputs(struct conversion *conversion)
{
	CLEANUP(outfile_destroyp) struct outfile *standard = NULL;
	TRY(outfile_standard(STDOUT_FILENO, &standard));
	bool stdout_is_taken = false;
	for (enum output_id id = 0; id < OUTPUT_COUNT; id++) {
		const char *path = conversion->options->paths[id];
		if (!path)
			continue;
		TRY(open_output(conversion, id));
		const struct outfile *file = conversion->sinks[id].file;
		for (enum output_id other = 0; other < id; other++) {
			if (share_place(file, conversion->sinks[other].file))
				return error_with_status(
					error_advise(error_new("two outputs go to '%s'", path),
						     "give each a place of its own"),
					STATUS_USAGE);
		}
		stdout_is_taken |= strcmp(path, "-") == 0 || share_place(file, standard);
	}
	return outfile_standard(stdout_is_taken ? STDERR_FILENO : STDOUT_FILENO,
				&conversion->summary.file);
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
				   .options = options->output };
	if (options->base) {
		results.base = counted_by(conversion->base.pipeline);
		results.diff = &conversion->diff;
		TRY(diff_build(&conversion->diff, conversion->base.source.name, results.base.report,
			       results.now.report));
	}
	results.main_event = choose_main_event(&results);
	results.draws_main_event =
		options->paths[OUTPUT_FOLDED] || options->paths[OUTPUT_FLAMEGRAPH];
	for (enum output_id id = 0; id < OUTPUT_COUNT; id++) {
		if (!conversion->sinks[id].file || !outputs[id].write)
			continue;
		outputs[id].write(&results, &conversion->sinks[id]);
		TRY(sink_finish(&conversion->sinks[id]));
	}
	for (enum output_id id = 0; id < OUTPUT_COUNT; id++) {
		if (conversion->sinks[id].file)
			TRY(outfile_publish(conversion->sinks[id].file, id == OUTPUT_PERF_DATA));
	}
	log_progress_clear();
	if (!options->dump)
		(options->json ? write_json : write_summary)(&results, &conversion->summary);
	TRY(sink_finish(&conversion->summary));
	/* The text summary has the notes; a program that reads the others may not show them. */
	const struct filter *filter = &conversion->now.pipeline->filter;
	if (options->dump || (options->json && filter->refused && !filter->passed)) {
		VECTOR_FOR_EACH (note, &results.now.report->notes)
			log_note("%s", *note);
	}
	return NULL;
}

static struct sink *if_open(struct sink *sink)
{
	return sink->file ? sink : NULL;
}

struct error *conversion_run(const struct options *options, bool *is_complete)
{
	CLEANUP(conversion_deinit) struct conversion conversion = { .options = options };
	struct input *now = &conversion.now, *base = &conversion.base;
	TRY(catalog_init(&conversion.catalog, &options->sources));
	TRY(input_open(&conversion, now, options->input));
	if (options->base)
		TRY(error_prefix(input_open(&conversion, base, options->base), "--diff"));
	TRY(open_outputs(&conversion));
	/* The input may be a live pipe, which must not be kept waiting. */
	TRY(pipeline_run(now->pipeline, now->format, &now->source,
			 if_open(&conversion.sinks[OUTPUT_PERF_DATA]),
			 options->dump ? &conversion.summary : NULL));
	*is_complete = say_damage(now);
	if (options->base) {
		TRY(pipeline_run(base->pipeline, base->format, &base->source, NULL, NULL));
		*is_complete &= say_damage(base);
	}
	return write_outputs(&conversion);
}
