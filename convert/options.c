#include "convert/options.h"

#include <unistd.h>

#include "convert/keep.h"
#include "convert/push/pyroscope.h"
#include "libutil/binary/cache.h"
#include "libutil/stream/block.h"

#define DEFAULT_TOP 20
#define DEFAULT_PUSH_INTERVAL (10 * NS_PER_S)

enum option_id {
	OPTION_SYMBOLS = 'l',
	OPTION_NO_PERF_DATA = OPTION_FIRST_LONG,
	OPTION_LINES,
	OPTION_BY,
	OPTION_SORT,
	OPTION_TOP,
	OPTION_DIFF,
	OPTION_NORMALIZE,
	OPTION_TITLE,
	OPTION_WEIGHT,
	OPTION_NO_INLINE,
	OPTION_INVERT,
	OPTION_LIVE,
	OPTION_EVERY,
	OPTION_PUSH,
	OPTION_LABEL,
	OPTION_EVENT,
	OPTION_COMM,
	OPTION_PID,
	OPTION_TID,
	OPTION_CPU,
	OPTION_TIME,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_ELF,
	OPTION_VMLINUX,
	OPTION_KALLSYMS,
	OPTION_SYMFS,
	OPTION_DEBUGINFOD,
	OPTION_BUILDID_DIR,
	OPTION_NO_BUILDID_CACHE,
	OPTION_INPUT_FORMAT,
	OPTION_FIRST_OUTPUT, /* Then one for each of `outputs`. */
};

#define LIST_OUTPUT(name) &name##_output,
static const struct output *const outputs[] = { OUTPUTS(LIST_OUTPUT) };

static const struct poptOption table[] = {
	OPTION_FLAG("no-perf-data", OPTION_NO_PERF_DATA, "write no perf.data"),
	OPTION_FLAG("symbols", OPTION_SYMBOLS, "rank functions too"),
	OPTION_FLAG("lines", OPTION_LINES, "rank source lines too"),
	OPTION_VALUE("by", OPTION_BY, "KEY", "split by comm, pid, tid, cmdline, cpu or time"),
	OPTION_VALUE("sort", OPTION_SORT, "KEY", "order functions by self or total"),
	OPTION_VALUE("top", OPTION_TOP, "N", "rows in each table; 0 for all"),
	OPTION_VALUE("diff", OPTION_DIFF, "BASE", "compare with an earlier recording"),
	OPTION_FLAG("normalize", OPTION_NORMALIZE, "scale BASE to the same total"),
	OPTION_VALUE("title", OPTION_TITLE, "TEXT", "the title of a graph or a page"),
	OPTION_VALUE("weight", OPTION_WEIGHT, "KIND", "weigh stacks by period or samples"),
	OPTION_FLAG("no-inline", OPTION_NO_INLINE, "leave inlined functions out of stacks"),
	OPTION_FLAG("invert", OPTION_INVERT, "draw and fold stacks from their leaves"),
	OPTION_FLAG("live", OPTION_LIVE, "show the top functions as samples come"),
	OPTION_VALUE("every", OPTION_EVERY, "TIME", "write the outputs for each such interval"),
	OPTION_VALUE("push", OPTION_PUSH, "URL", "send each interval to this Pyroscope server"),
	OPTION_VALUE("label", OPTION_LABEL, "KEY=VALUE", "a label for --push and --pprof"),
	OPTION_VALUE("event", OPTION_EVENT, "LIST", "only these events"),
	OPTION_VALUE("comm", OPTION_COMM, "LIST", "only threads with these names"),
	OPTION_VALUE("pid", OPTION_PID, "LIST", "only these processes"),
	OPTION_VALUE("tid", OPTION_TID, "LIST", "only these threads"),
	OPTION_VALUE("cpu", OPTION_CPU, "LIST", "only these CPUs"),
	OPTION_VALUE("time", OPTION_TIME, "FROM,TO",
		     "only this span: seconds from the start, or times of day"),
	OPTION_VALUE("focus", OPTION_FOCUS, "REGEX", "only stacks with such a function"),
	OPTION_VALUE("ignore", OPTION_IGNORE, "REGEX", "only stacks without one"),
	OPTION_VALUE("elf", OPTION_ELF, "FILE[@ADDR]", "supply mappings that the input lacks"),
	OPTION_VALUE("vmlinux", OPTION_VMLINUX, "FILE", "kernel names from this image"),
	OPTION_VALUE("kallsyms", OPTION_KALLSYMS, "FILE", "kernel names from this list"),
	OPTION_VALUE("symfs", OPTION_SYMFS, "DIR", "look for binaries under this folder"),
	OPTION_FLAG("debuginfod", OPTION_DEBUGINFOD, "fetch missing files from DEBUGINFOD_URLS"),
	OPTION_VALUE("buildid-dir", OPTION_BUILDID_DIR, "DIR",
		     "the build-id cache (default ~/.debug)"),
	OPTION_FLAG("no-buildid-cache", OPTION_NO_BUILDID_CACHE, "use no build-id cache"),
	OPTION_VALUE("input-format", OPTION_INPUT_FORMAT, "NAME",
		     "kprof, perf, operf, akaros or pprof"),
	OPTION_HELP_AND_VERSION,
	POPT_TABLEEND,
};

/* What is settled only once all options are read. */
struct parser {
	struct options *options;
	const char *output_values[ARRAY_SIZE(outputs)]; /* NULL if not given; "" for a flag. */
	bool no_perf_data;
	bool no_cache;
};

static struct error *take_value(void *context, int id, char *value)
{
	struct parser *parser = context;
	struct options *options = parser->options;
	const char **const texts[OPTION_FIRST_OUTPUT] = {
		[OPTION_DIFF] = &options->base,
		[OPTION_TITLE] = &options->output.title,
		[OPTION_VMLINUX] = &options->sources.vmlinux,
		[OPTION_KALLSYMS] = &options->sources.kallsyms,
		[OPTION_SYMFS] = &options->sources.symfs,
		[OPTION_BUILDID_DIR] = &options->sources.cache,
	};
	struct filter_options *filter = &options->pipeline.filter;
	int choice;
	if (!*value)
		return error_new("the value is empty");
	switch (id) {
	case OPTION_BY:
		TRY(command_line_choose(value, "comm, pid, tid, cmdline, cpu, time", &choice));
		options->pipeline.needs.by = (enum split)(SPLIT_COMM + choice);
		return NULL;
	case OPTION_WEIGHT:
		TRY(command_line_choose(value, "period, samples", &choice));
		options->output.weigh_samples = choice;
		return NULL;
	case OPTION_SORT:
		TRY(command_line_choose(value, "self, total", &choice));
		options->pipeline.report.sorts_by_total = choice;
		options->pipeline.report.symbols = true;
		return NULL;
	case OPTION_TOP:
		return parse_number(value, UINT64_MAX, &options->output.top);
	case OPTION_EVENT:
	case OPTION_COMM:
		name_list_add(id == OPTION_EVENT ? &filter->events : &filter->comms, value);
		return NULL;
	case OPTION_PID:
	case OPTION_TID:
		return number_list_parse(id == OPTION_PID ? &filter->pids : &filter->tids, value,
					 INT32_MAX);
	case OPTION_CPU:
		return number_list_parse(&filter->cpus, value, INT32_MAX);
	case OPTION_TIME:
		return window_parse(&filter->window, value);
	case OPTION_FOCUS:
	case OPTION_IGNORE:
		return filter_options_add_pattern(filter, value, id == OPTION_IGNORE);
	case OPTION_EVERY:
		TRY(parse_duration(value, &options->every));
		return options->every < NS_PER_MS ? error_new("an interval is at least 1ms") : NULL;
	case OPTION_PUSH:
		options->push_url = parse_trim(value);
		return pyroscope_check_url(options->push_url);
	case OPTION_LABEL:
		return labels_add(&options->output.labels, value);
	case OPTION_ELF:
		VECTOR_PUSH(&options->pipeline.elf_files, value);
		return NULL;
	case OPTION_INPUT_FORMAT:
		return input_format_by_name(value, &options->format);
	default:
		if (id != OPTION_TITLE && value[0] == '-' && value[1] &&
		    (id < OPTION_FIRST_OUTPUT ||
		     outputs[id - OPTION_FIRST_OUTPUT]->kind == OUTPUT_FILE))
			return error_advise(error_new("it needs a file name before %s", value),
					    "write ./%s for a file of that name", value);
		*(id < OPTION_FIRST_OUTPUT ? texts[id] :
					     &parser->output_values[id - OPTION_FIRST_OUTPUT]) =
			value;
		return NULL;
	}
}

static void take_flag(void *context, int id)
{
	struct parser *parser = context;
	struct options *options = parser->options;
	bool *const flags[] = {
		[OPTION_NO_PERF_DATA] = &parser->no_perf_data,
		[OPTION_NO_BUILDID_CACHE] = &parser->no_cache,
		[OPTION_SYMBOLS] = &options->pipeline.report.symbols,
		[OPTION_LINES] = &options->pipeline.report.lines,
		[OPTION_NO_INLINE] = &options->output.no_inline,
		[OPTION_LIVE] = &options->live,
		[OPTION_INVERT] = &options->output.invert,
		[OPTION_NORMALIZE] = &options->normalize,
		[OPTION_DEBUGINFOD] = &options->sources.use_debuginfod,
	};
	if (id < OPTION_FIRST_OUTPUT)
		*flags[id] = true;
	else
		parser->output_values[id - OPTION_FIRST_OUTPUT] = "";
}

/* "--flamegraph run.dat" is easily typed, and a report keeps no copy of what it replaces. */
static struct error *check_path(const struct output_request *request, uint64_t every)
{
	const char *path = request->value;
	if (request->output->kind != OUTPUT_FILE || !path)
		return NULL;
	if (every)
		return name_pattern_check(path, every);
	if (request->output->is_recording ||
	    !(request->output == &pprof_output ? keep_may_be_recording(path) :
						 keep_may_be_input(path)))
		return NULL;
	return error_advise(
		error_new("%s %s a recording, and a report would overwrite it", path,
			  access(path, R_OK) == 0 ? "is" : "cannot be read, so it may be"),
		"name the file to write, then the input, as in --flamegraph out.svg %s", path);
}

static void add_request(struct options *options, struct output_request request)
{
	VECTOR_PUSH(&options->requests, request);
	profile_needs_add(&options->pipeline.needs, request.output->needs);
}

static struct error *choose_outputs(const struct parser *parser)
{
	struct options *options = parser->options;
	const struct output *summary = NULL;
	const char *needs_summary = options->base ? "diff" : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		struct output_request request = { outputs[i], parser->output_values[i], false };
		if (request.output == &perf_data_output && request.value && parser->no_perf_data)
			return error_new("-o and --no-perf-data contradict each other");
		if (request.output == &perf_data_output && !request.value &&
		    !parser->no_perf_data && !options->every)
			request = (struct output_request){ request.output, "perf.data", true };
		if (!request.value &&
		    !(request.output->comes_with_symbols && options->pipeline.report.symbols))
			continue;
		if (request.value && request.output->kind == OUTPUT_SECTION)
			needs_summary = request.output->option;
		TRY(check_path(&request, options->every));
		if (request.output->kind != OUTPUT_SUMMARY)
			add_request(options, request);
		else if (summary)
			return error_new("--%s replaces the summary, so it cannot go with --%s",
					 request.output->option, summary->option);
		else
			summary = request.output;
	}
	options->pipeline.report.merges_unnamed = summary == &json_output || options->base;
	if (summary == &dump_output && needs_summary)
		return error_new("--dump replaces the summary, so it cannot go with --%s",
				 needs_summary);
	if (summary == &dump_output && (options->every || options->live))
		return error_new("--dump does not go with --every, --push or --live");
	const struct pipeline_settings *pipeline = &options->pipeline;
	const bool asks_summary = summary || needs_summary || pipeline->report.symbols ||
				  pipeline->report.lines || pipeline->needs.by;
	/* One for each interval would fill a service's log, or be drawn over. */
	if (summary || !options->every || (!options->live && (asks_summary || !options->push_url)))
		add_request(options, (struct output_request){
					     .output = summary ? summary : &summary_output });
	return NULL;
}

static struct error *read_line(struct parser *parser, int argc, char *const *argv)
{
	struct poptOption all[ARRAY_SIZE(outputs) + ARRAY_SIZE(table)], *next = all;
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		const struct output *output = outputs[i];
		const bool is_flag = output->kind == OUTPUT_SUMMARY;
		if (output->option)
			*next++ = (struct poptOption){ output->option,
						       output->letter,
						       is_flag ? POPT_ARG_NONE : POPT_ARG_STRING,
						       NULL,
						       OPTION_FIRST_OUTPUT + (int)i,
						       output->help,
						       is_flag			   ? NULL :
						       output->kind == OUTPUT_FILE ? "FILE" :
										     "NAME" };
	}
	memcpy(next, table, sizeof(table));
	const struct command_syntax syntax = {
		.options = all,
		.usage = "[OPTIONS] [INPUT...]\nConverts a recording (default session.dat; - is "
			 "standard input) to perf.data,\nand prints where the time went. Several "
			 "inputs are summed.\n",
		.take_flag = take_flag,
		.take_value = take_value,
	};
	const char *ready_fd = getenv(READY_VARIABLE);
	uint64_t number;
	if (ready_fd && succeeded(parse_number(ready_fd, INT32_MAX, &number)))
		parser->options->ready_fd = (int)number;
	return command_line_parse(&parser->options->line, &syntax, parser, argc, argv);
}

static struct error *choose_inputs(struct options *options)
{
	size_t from_stdin = options->base && strcmp(options->base, "-") == 0;
	VECTOR_FOR_EACH (path, &options->line.operands) {
		VECTOR_PUSH(&options->inputs, *path);
		from_stdin += strcmp(*path, "-") == 0;
	}
	if (!options->inputs.count)
		VECTOR_PUSH(&options->inputs, "session.dat");
	if (from_stdin > 1)
		return error_new("standard input can be only one of the recordings");
	if (options->inputs.count > 1 && options->ready_fd)
		return error_new("no option takes '%s', and the input is the recorder's",
				 options->inputs.items[0]);
	if (options->inputs.count > 1 && options->pipeline.is_streaming)
		return error_new(
			"--every, --push and --live follow one recording, not several inputs");
	return NULL;
}

static struct error *settle_streaming(struct options *options, bool writes_pprof)
{
	const struct labels *labels = &options->output.labels;
	if (labels->list.count && !options->push_url && !writes_pprof)
		return error_new("--label needs --push or --pprof");
	if (options->push_url) {
		TRY(pyroscope_check_labels(labels));
		profile_needs_add(&options->pipeline.needs, pyroscope_needs(labels));
		options->every = options->every ? options->every : DEFAULT_PUSH_INTERVAL;
	}
	options->pipeline.is_streaming = options->every || options->live;
	return NULL;
}

static bool asks_for(const struct parser *parser, const struct output *output)
{
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		if (outputs[i] == output)
			return parser->output_values[i];
	}
	return false;
}

static struct error *parse(struct parser *parser, int argc, char *const *argv)
{
	struct options *options = parser->options;
	struct pipeline_settings *pipeline = &options->pipeline;
	const struct command_line *line = &options->line;
	TRY(read_line(parser, argc, argv));
	if (line->is_answered)
		return NULL;
	TRY(settle_streaming(options, asks_for(parser, &pprof_output)));
	TRY(choose_inputs(options));
	if (options->normalize && !options->base)
		return error_new("--normalize needs --diff");
	pipeline->report.symbols |= options->base != NULL;
	profile_needs_add(&pipeline->needs,
			  (struct profile_needs){ .stacks = pipeline->report.symbols ||
							    pipeline->report.lines,
						  .inlined = options->base,
						  .lines = pipeline->report.lines });
	pipeline->filter.no_inline = options->output.no_inline;
	if (parser->no_cache)
		options->sources.cache = NULL;
	else if (!options->sources.cache)
		options->sources.cache = options->default_cache = cache_default_folder();
	TRY(choose_outputs(parser));
	pipeline->needs.inlined &= !options->output.no_inline;
	return NULL;
}

struct error *options_parse(struct options *options, int argc, char *const *argv)
{
	*options = (struct options){ .output = { .top = DEFAULT_TOP } };
	struct error *err = parse(&(struct parser){ .options = options }, argc, argv);
	if (err && !err->advice)
		err = error_advise(err, "see %s --help", program_name());
	return error_with_status(err, STATUS_USAGE);
}

void options_deinit(struct options *options)
{
	filter_options_deinit(&options->pipeline.filter);
	VECTOR_FREE(&options->pipeline.elf_files);
	VECTOR_FREE(&options->requests);
	VECTOR_FREE(&options->inputs);
	VECTOR_FREE(&options->output.labels.list);
	command_line_deinit(&options->line);
	free(options->default_cache);
}
