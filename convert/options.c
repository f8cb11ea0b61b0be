#include "convert/options.h"

#include <popt.h>
#include <stdio.h>
#include <strings.h>

#include "libutil/cache.h"
#include "libutil/log.h"

#define DEFAULT_TOP 20

enum option_id {
	OPTION_OUTPUT = 1,
	OPTION_NO_PERF_DATA,
	OPTION_SYMBOLS,
	OPTION_LINES,
	OPTION_BY,
	OPTION_TOP,
	OPTION_JSON,
	OPTION_DUMP,
	OPTION_DIFF,
	OPTION_FOLDED,
	OPTION_FLAMEGRAPH,
	OPTION_TITLE,
	OPTION_PPROF,
	OPTION_WEIGHT,
	OPTION_NO_INLINE,
	OPTION_EVENT,
	OPTION_COMM,
	OPTION_PID,
	OPTION_TID,
	OPTION_CPU,
	OPTION_TIME,
	OPTION_ELF,
	OPTION_VMLINUX,
	OPTION_KALLSYMS,
	OPTION_SYMFS,
	OPTION_DEBUGINFOD,
	OPTION_BUILDID_DIR,
	OPTION_NO_BUILDID_CACHE,
	OPTION_INPUT_FORMAT,
	OPTION_HELP,
	OPTION_VERSION,
};

#define FLAG(name, letter, id, help)                              \
	{                                                         \
		name, letter, POPT_ARG_NONE, NULL, id, help, NULL \
	}
#define VALUE(name, letter, id, value, help)                         \
	{                                                            \
		name, letter, POPT_ARG_STRING, NULL, id, help, value \
	}

static const struct poptOption table[] = {
	VALUE("output", 'o', OPTION_OUTPUT, "FILE", "write perf.data here; - for a pipe"),
	FLAG("no-perf-data", 0, OPTION_NO_PERF_DATA, "write no perf.data"),
	FLAG("symbols", 'l', OPTION_SYMBOLS, "rank functions too"),
	FLAG("lines", 0, OPTION_LINES, "rank source lines too"),
	VALUE("by", 0, OPTION_BY, "KEY", "split by comm, pid, tid, cpu or time"),
	VALUE("top", 0, OPTION_TOP, "N", "rows in each table; 0 for all"),
	FLAG("json", 0, OPTION_JSON, "print the summary as JSON"),
	FLAG("dump", 0, OPTION_DUMP, "print each record, and no summary"),
	VALUE("diff", 0, OPTION_DIFF, "BASE", "compare with an earlier recording"),
	VALUE("folded", 0, OPTION_FOLDED, "FILE", "write folded stacks"),
	VALUE("flamegraph", 0, OPTION_FLAMEGRAPH, "FILE", "write a flame graph as SVG"),
	VALUE("title", 0, OPTION_TITLE, "TEXT", "the flame graph's title"),
	VALUE("pprof", 0, OPTION_PPROF, "FILE", "write a pprof profile"),
	VALUE("weight", 0, OPTION_WEIGHT, "KIND", "weigh stacks by period or samples"),
	FLAG("no-inline", 0, OPTION_NO_INLINE, "leave inlined functions out of stacks"),
	VALUE("event", 0, OPTION_EVENT, "LIST", "only these events"),
	VALUE("comm", 0, OPTION_COMM, "LIST", "only threads with these names"),
	VALUE("pid", 0, OPTION_PID, "LIST", "only these processes"),
	VALUE("tid", 0, OPTION_TID, "LIST", "only these threads"),
	VALUE("cpu", 0, OPTION_CPU, "LIST", "only these CPUs"),
	VALUE("time", 0, OPTION_TIME, "FROM,TO", "only this span, from the recording's start"),
	VALUE("elf", 0, OPTION_ELF, "FILE[@ADDR]", "supply mappings that the input lacks"),
	VALUE("vmlinux", 0, OPTION_VMLINUX, "FILE", "kernel names from this image"),
	VALUE("kallsyms", 0, OPTION_KALLSYMS, "FILE", "kernel names from this list"),
	VALUE("symfs", 0, OPTION_SYMFS, "DIR", "look for binaries under this folder"),
	FLAG("debuginfod", 0, OPTION_DEBUGINFOD, "fetch missing files from DEBUGINFOD_URLS"),
	VALUE("buildid-dir", 0, OPTION_BUILDID_DIR, "DIR", "the build-id cache (default ~/.debug)"),
	FLAG("no-buildid-cache", 0, OPTION_NO_BUILDID_CACHE, "use no build-id cache"),
	VALUE("input-format", 0, OPTION_INPUT_FORMAT, "NAME", "kprof, perf, operf or akaros"),
	FLAG("help", 'h', OPTION_HELP, "show this help"),
	FLAG("version", 0, OPTION_VERSION, "show the version"),
	POPT_TABLEEND,
};

/* What is settled only once all options are read. */
struct parser {
	struct options *options;
	poptContext popt;
	bool no_perf_data;
	bool no_cache;
};

/* Gives the index of `text` among `choices`, which are written as "a, b, c". */
static struct error *choose(const char *text, const char *choices, int *index)
{
	CLEANUP(freep) char *wanted = must_strdup(text);
	CLEANUP(freep) char *list = must_strdup(choices);
	*index = 0;
	for (char *rest = list; rest; ++*index) {
		if (strcasecmp(parse_trim(strsep(&rest, ",")), parse_trim(wanted)) == 0)
			return NULL;
	}
	return error_new("'%s' is not one of: %s", text, choices);
}

static struct error *parse_window(struct filter_options *filter, const char *text)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *to = copy;
	const char *from = parse_trim(strsep(&to, ","));
	if (!to)
		return error_advise(error_new("'%s' is not FROM,TO", text),
				    "write it as 1.5,2s; either may be left out, as in ,500ms");
	filter->from = filter->to = 0;
	if (*from)
		TRY(parse_duration(from, &filter->from));
	if (!*parse_trim(to))
		return NULL;
	TRY(parse_duration(to, &filter->to));
	return filter->to > filter->from ? NULL :
					   error_new("'%s' does not end after it starts", text);
}

static struct error *take_value(struct options *options, enum option_id id, const char *value)
{
	const char **const texts[OPTION_VERSION] = {
		[OPTION_OUTPUT] = &options->paths[OUTPUT_PERF_DATA],
		[OPTION_FOLDED] = &options->paths[OUTPUT_FOLDED],
		[OPTION_FLAMEGRAPH] = &options->paths[OUTPUT_FLAMEGRAPH],
		[OPTION_PPROF] = &options->paths[OUTPUT_PPROF],
		[OPTION_DIFF] = &options->base,
		[OPTION_TITLE] = &options->output.title,
		[OPTION_VMLINUX] = &options->sources.vmlinux,
		[OPTION_KALLSYMS] = &options->sources.kallsyms,
		[OPTION_SYMFS] = &options->sources.symfs,
		[OPTION_BUILDID_DIR] = &options->sources.cache,
	};
	struct filter_options *filter = &options->filter;
	int choice;
	if (!*value)
		return error_new("the value is empty");
	switch (id) {
	case OPTION_BY:
		TRY(choose(value, "comm, pid, tid, cpu, time", &choice));
		options->by = (enum split)(SPLIT_COMM + choice);
		return NULL;
	case OPTION_WEIGHT:
		TRY(choose(value, "period, samples", &choice));
		options->output.weigh_samples = choice;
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
		return parse_window(filter, value);
	case OPTION_ELF:
		VECTOR_PUSH(&options->elf_files, value);
		return NULL;
	case OPTION_INPUT_FORMAT:
		return input_format_by_name(value, &options->format);
	default:
		if (id != OPTION_TITLE && value[0] == '-' && value[1])
			return error_advise(error_new("it needs a file name before %s", value),
					    "write ./%s for a file of that name", value);
		*texts[id] = value;
		return NULL;
	}
}

static void take_flag(struct parser *parser, enum option_id id)
{
	struct options *options = parser->options;
	bool *const flags[] = {
		[OPTION_NO_PERF_DATA] = &parser->no_perf_data,
		[OPTION_NO_BUILDID_CACHE] = &parser->no_cache,
		[OPTION_SYMBOLS] = &options->report.symbols,
		[OPTION_LINES] = &options->report.lines,
		[OPTION_JSON] = &options->json,
		[OPTION_DUMP] = &options->dump,
		[OPTION_NO_INLINE] = &options->output.no_inline,
		[OPTION_DEBUGINFOD] = &options->sources.use_debuginfod,
		[OPTION_HELP] = &options->is_done,
		[OPTION_VERSION] = &options->is_done,
	};
	*flags[id] = true;
	if (id == OPTION_VERSION)
		puts("kprof-convert " PACKAGE_VERSION);
	if (id == OPTION_HELP)
		poptPrintHelp(parser->popt, stdout, 0);
}

static const char *keep(struct options *options, char *text)
{
	VECTOR_PUSH(&options->strings, text);
	return text;
}

static bool is_a_recording(const char *path)
{
	struct stat status;
	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	CLEANUP(source_deinit) struct source source;
	const struct input_format *format = NULL;
	CLEANUP(error_destroyp) struct error *err = source_open(&source, path);
	if (!err)
		err = input_identify(&source, &format);
	return !err;
}

/* "--flamegraph run.dat" is easily typed, and a report keeps no copy of what it replaces. */
static struct error *check_report_paths(const struct options *options)
{
	for (enum output_id id = OUTPUT_FOLDED; id < OUTPUT_COUNT; id++) {
		const char *path = options->paths[id];
		if (path && is_a_recording(path))
			return error_advise(
				error_new("%s is a recording, and a report would overwrite it",
					  path),
				"name the file to write, then the input, as in --flamegraph "
				"out.svg %s",
				path);
	}
	return NULL;
}

static struct error *check_combination(const struct parser *parser)
{
	const struct options *options = parser->options;
	if (parser->no_perf_data && options->names_perf_data)
		return error_new("-o and --no-perf-data contradict each other");
	if (options->dump && (options->json || options->base))
		return error_new("--dump replaces the summary, so it cannot go with %s",
				 options->json ? "--json" : "--diff");
	if (options->base && strcmp(options->base, "-") == 0 && strcmp(options->input, "-") == 0)
		return error_new("standard input can be only one of the two recordings");
	return check_report_paths(options);
}

static struct error *parse(struct parser *parser)
{
	struct options *options = parser->options;
	int id = -1;
	while (!options->is_done && (id = poptGetNextOpt(parser->popt)) > 0) {
		const struct poptOption *option = &table[id - OPTION_OUTPUT];
		if (option->argInfo == POPT_ARG_NONE)
			take_flag(parser, (enum option_id)id);
		else
			TRY(error_prefix(take_value(options, (enum option_id)id,
						    keep(options, poptGetOptArg(parser->popt))),
					 "--%s", option->longName));
	}
	if (options->is_done)
		return NULL;
	if (id < -1)
		return error_new("%s: %s", poptBadOption(parser->popt, 0), poptStrerror(id));
	const char *input = poptGetArg(parser->popt);
	options->input = keep(options, must_strdup(input ? input : "session.dat"));
	if (poptPeekArg(parser->popt))
		return error_new("there is more than one input: '%s' and '%s'", input,
				 poptPeekArg(parser->popt));
	options->report.symbols |= options->base != NULL;
	options->names_perf_data = options->paths[OUTPUT_PERF_DATA];
	if (!options->names_perf_data && !parser->no_perf_data)
		options->paths[OUTPUT_PERF_DATA] = "perf.data";
	if (parser->no_cache)
		options->sources.cache = NULL;
	else if (!options->sources.cache)
		options->sources.cache = keep(options, cache_default_folder());
	return check_combination(parser);
}

struct error *options_parse(struct options *options, int argc, const char **argv)
{
	*options = (struct options){ .output = { .top = DEFAULT_TOP } };
	struct parser parser = { .options = options,
				 .popt = poptGetContext(NULL, argc, argv, table, 0) };
	poptSetOtherOptionHelp(
		parser.popt, "[OPTIONS] [INPUT]\nConverts a recording (default session.dat; - "
			     "is standard input) to perf.data,\nand prints where the time went.\n");
	struct error *err = parse(&parser);
	poptFreeContext(parser.popt);
	if (err && !err->advice)
		err = error_advise(err, "see %s --help", log_program());
	return error_with_status(err, STATUS_USAGE);
}

void options_deinit(struct options *options)
{
	filter_options_deinit(&options->filter);
	VECTOR_FREE(&options->elf_files);
	VECTOR_FOR_EACH (text, &options->strings)
		free(*text);
	VECTOR_FREE(&options->strings);
}
