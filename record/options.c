#include "record/options.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "libutil/binary/cache.h"
#include "libutil/os/log.h"
#include "libutil/perf/abi.h"

#define MAX_CPU 65535
#define MAX_PID (4 * 1024 * 1024)
#define MAX_RING_SIZE (1024 * MIB)

enum long_option {
	OPTION_CONVERT = OPTION_FIRST_LONG,
	OPTION_CONVERT_ARGS,
	OPTION_TREE,
	OPTION_CMDLINES,
	OPTION_LIVE,
	OPTION_SAMPLER,
	OPTION_LIST_EVENTS,
	OPTION_CALL_GRAPH,
	OPTION_BRANCH_TRACE,
	OPTION_DURATION,
	OPTION_DELAY,
	OPTION_OFF_CPU,
	OPTION_JIT,
	OPTION_KEEP_LAST,
	OPTION_NO_INTERPRETERS,
	OPTION_SELF_CONTAINED,
	OPTION_CACHE_FOLDER,
	OPTION_CACHE_SIZE,
	OPTION_NO_CACHE,
};

static const struct poptOption table[] = {
	OPTION_VALUE("output", 'o', "FILE",
		     "write here, not to " DEFAULT_OUTPUT "; - is standard output"),
	OPTION_FLAG("convert", OPTION_CONVERT, "pipe into kprof-convert, not to a file"),
	OPTION_VALUE("convert-args", OPTION_CONVERT_ARGS, "ARGS", "the same, with these arguments"),
	OPTION_FLAG("live", OPTION_LIVE,
		    "show the top functions as they change, and write no file"),
	OPTION_FLAG("system-wide", 'a', "record all processes"),
	OPTION_VALUE("cpu", 'C', "LIST", "record only on these CPUs"),
	OPTION_VALUE("cgroup", 'G', "PATH", "record only this cgroup"),
	OPTION_VALUE("pid", 'p', "LIST", "attach to these processes"),
	OPTION_FLAG("tree", OPTION_TREE, "with -p, also their running descendants"),
	OPTION_VALUE("tid", 't', "LIST", "attach to these threads"),
	OPTION_FLAG("no-inherit", 'i', "do not follow children"),
	OPTION_VALUE("sampler", OPTION_SAMPLER, "NAME",
		     "perf, timer or auto: the first that works"),
	OPTION_VALUE("event", 'e', "LIST", "what to sample (default: cycles, else cpu-clock)"),
	OPTION_FLAG("list-events", OPTION_LIST_EVENTS, "show the events that open here"),
	OPTION_VALUE("freq", 'F', "HZ", "samples a second, or max"),
	OPTION_VALUE("count", 'c', "PERIOD", "events between samples"),
	OPTION_FLAG(NULL, 'g', "record complete stacks: --call-graph dwarf"),
	OPTION_VALUE("call-graph", OPTION_CALL_GRAPH, "MODE", "none, fp, dwarf or dwarf,BYTES"),
	OPTION_FLAG("data", 'd', "record data addresses"),
	OPTION_FLAG("branch-any", 'b', "record branch stacks"),
	OPTION_FLAG("branch-trace", OPTION_BRANCH_TRACE, "record every user branch (Intel BTS)"),
	OPTION_VALUE("mmap-pages", 'm', "N|SIZE", "size of each CPU's ring"),
	OPTION_VALUE("duration", OPTION_DURATION, "TIME", "stop after 500ms, 2s, 1m, ..."),
	OPTION_VALUE("delay", OPTION_DELAY, "TIME", "wait before sampling"),
	OPTION_FLAG("off-cpu", OPTION_OFF_CPU, "also record where threads wait"),
	OPTION_FLAG("no-interpreters", OPTION_NO_INTERPRETERS,
		    "leave Python's own frames out of stacks"),
	OPTION_FLAG("jit", OPTION_JIT, "have Java, Node.js and .NET name their code"),
	OPTION_VALUE("keep-last", OPTION_KEEP_LAST, "TIME",
		     "hold only this much; SIGUSR2 writes it out"),
	OPTION_FLAG("cmdlines", OPTION_CMDLINES, "record command lines, which may hold secrets"),
	OPTION_FLAG("self-contained", OPTION_SELF_CONTAINED, "put the binaries into the recording"),
	OPTION_VALUE("buildid-dir", OPTION_CACHE_FOLDER, "DIR",
		     "cache binaries here, not in ~/.debug"),
	OPTION_VALUE("buildid-cache-size", OPTION_CACHE_SIZE, "SIZE",
		     "cap on that cache (default: 2G)"),
	OPTION_FLAG("no-buildid-cache", OPTION_NO_CACHE, "cache no binaries"),
	OPTION_FLAG("quiet", 'q', "print only failures"),
	OPTION_FLAG("verbose", 'v', "print details"),
	OPTION_HELP_AND_VERSION,
	{ "all-cpus", '\0', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 'a', NULL, NULL },
	POPT_TABLEEND,
};

static struct error *above_zero(struct error *err, const uint64_t *value)
{
	return err || *value ? err : error_new("it must be more than 0");
}

static struct error *set_text(const char **field, const char *text)
{
	*field = text;
	return *text ? NULL : error_new("the value is empty");
}

static struct error *parse_call_graph(struct sampling *sampling, const char *text)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *size_text = copy;
	const char *mode = parse_trim(strsep(&size_text, ","));
	sampling->copy_size = 0;
	if (strcasecmp(mode, "dwarf") == 0)
		sampling->call_graph = CALL_GRAPH_DWARF;
	else if (!size_text && strcasecmp(mode, "fp") == 0)
		sampling->call_graph = CALL_GRAPH_FP;
	else if (!size_text && strcasecmp(mode, "none") == 0)
		sampling->call_graph = CALL_GRAPH_NONE;
	else
		return error_new("'%s' is not none, fp, dwarf or dwarf,BYTES", text);
	if (!size_text)
		return NULL;
	uint64_t size;
	TRY(above_zero(parse_size(size_text, &size, NULL), &size));
	if (size > 64 * KIB)
		return error_new("the kernel copies at most %d bytes of stack", STACK_COPY_MAX);
	sampling->copy_size = (uint32_t)MIN(ALIGN_UP(size, 8), STACK_COPY_MAX);
	return NULL;
}

static struct error *parse_frequency(char *text, uint64_t *hertz)
{
	if (strcasecmp(parse_trim(text), "max") != 0)
		return above_zero(parse_number(text, INT64_MAX, hertz), hertz);
	*hertz = FREQUENCY_HIGHEST;
	return NULL;
}

static struct error *parse_ring_size(const char *text, uint64_t *bytes)
{
	const uint64_t page_size = (uint64_t)getpagesize();
	uint64_t size;
	bool has_unit;
	TRY(above_zero(parse_size(text, &size, &has_unit), &size));
	const uint64_t pages = has_unit ? ALIGN_UP(size, page_size) / page_size : size;
	if (pages > MAX_RING_SIZE / page_size)
		return error_new("%s is more than the limit of 1G for a ring", text);
	for (*bytes = page_size; *bytes < pages * page_size;)
		*bytes *= 2;
	return NULL;
}

static struct error *add_convert_args(struct output_settings *output, char *text)
{
	output->convert = true;
	if (!*parse_trim(text))
		return NULL;
	int count;
	CLEANUP(freep) const char **words = NULL;
	const int problem = poptParseArgvString(text, &count, &words);
	if (problem)
		return error_new("%s", poptStrerror(problem));
	for (int i = 0; i < count; i++)
		VECTOR_PUSH(&output->convert_args, must_strdup(words[i]));
	return NULL;
}

/* As when a shell variable that should have been the value is empty. */
static bool is_an_option(const char *text)
{
	return starts_with(text, "--") ||
	       (*text == '-' && isalpha((unsigned char)text[1]) && !text[2]);
}

static struct error *take_value(void *context, int id, char *text)
{
	struct options *options = context;
	struct sampling *sampling = &options->sampling;
	struct target_settings *target = &sampling->target;
	if (id != OPTION_CONVERT_ARGS && is_an_option(text))
		return error_new("the value is missing before %s", text);
	switch (id) {
	case 'o':
		return set_text(&options->output.path, text);
	case OPTION_CONVERT_ARGS:
		return add_convert_args(&options->output, text);
	case 'C':
		return number_list_parse(&target->cpus, text, MAX_CPU);
	case 'G':
		return set_text(&target->cgroup, text);
	case 'p':
		return number_list_parse(&target->pids, text, MAX_PID);
	case 't':
		return number_list_parse(&target->tids, text, MAX_PID);
	case OPTION_SAMPLER:
		return samplers_find(parse_trim(text), &options->sampler);
	case 'e':
		VECTOR_PUSH(&sampling->events, text);
		return NULL;
	case 'F':
		return parse_frequency(text, &sampling->frequency);
	case 'c':
		return above_zero(parse_number(text, INT64_MAX, &sampling->period),
				  &sampling->period);
	case OPTION_CALL_GRAPH:
		return parse_call_graph(sampling, text);
	case 'm':
		return parse_ring_size(text, &sampling->ring_size);
	case OPTION_DURATION:
		return above_zero(parse_duration(text, &options->duration), &options->duration);
	case OPTION_DELAY:
		return parse_duration(text, &sampling->delay);
	case OPTION_KEEP_LAST:
		return above_zero(parse_duration(text, &options->keep_last), &options->keep_last);
	case OPTION_CACHE_FOLDER:
		return set_text(&options->capture.cache_folder, text);
	default:
		return above_zero(parse_size(text, &options->capture.cache_limit, NULL),
				  &options->capture.cache_limit);
	}
}

static void take_flag(void *context, int id)
{
	struct options *options = context;
	struct sampling *sampling = &options->sampling;
	struct target_settings *target = &sampling->target;
	options->output.convert |= id == OPTION_CONVERT || id == OPTION_LIVE;
	options->output.live |= id == OPTION_LIVE;
	target->no_inherit |= id == 'i';
	target->tree |= id == OPTION_TREE;
	options->capture.cmdlines |= id == OPTION_CMDLINES;
	sampling->data_addresses |= id == 'd';
	sampling->branch_any |= id == 'b';
	sampling->branch_trace |= id == OPTION_BRANCH_TRACE;
	sampling->off_cpu |= id == OPTION_OFF_CPU;
	options->capture.self_contained |= id == OPTION_SELF_CONTAINED;
	options->capture.reads_interpreters &= id != OPTION_NO_INTERPRETERS;
	options->capture.jit |= id == OPTION_JIT;
	options->capture.no_cache |= id == OPTION_NO_CACHE;
	if (id == 'a')
		target->kind = TARGET_SYSTEM;
	if (id == 'g' && sampling->call_graph <= CALL_GRAPH_NONE)
		sampling->call_graph = CALL_GRAPH_DWARF;
	if (id == 'q' || id == 'v')
		log_set_level(id == 'q' ? LOG_QUIET : LOG_VERBOSE);
	if (id == OPTION_LIST_EVENTS)
		options->action = ACTION_LIST_EVENTS;
}

/* Without --, the command starts at the first word that no option took. */
static struct error *check_stray_value(const struct options *options)
{
	const struct sampling *sampling = &options->sampling;
	const struct target_settings *target = &sampling->target;
	if (!target->command || strcmp(target->command[-1], "--") == 0)
		return NULL;
	const char *word = target->command[0];
	if (sampling->call_graph == CALL_GRAPH_DWARF &&
	    (strcmp(word, "fp") == 0 || strcmp(word, "dwarf") == 0 || starts_with(word, "dwarf,")))
		return error_advise(error_new("-g takes no value"), "write --call-graph %s", word);
	if (*word && !word[strspn(word, "0123456789")])
		return error_advise(
			error_new("no option takes the number %s", word),
			"write a list as one word, as in -p 12,34 or -p \"$(pidof NAME)\"");
	return NULL;
}

static struct error *check_conflicts(const struct options *options)
{
	const struct sampling *sampling = &options->sampling;
	const struct target_settings *target = &sampling->target;
	const bool attaches = target->pids.ranges.count || target->tids.ranges.count;
	const bool shapes_samples = sampling->events.count || sampling->frequency ||
				    sampling->period || sampling->branch_any ||
				    sampling->call_graph != CALL_GRAPH_NONE || sampling->off_cpu;
	const struct {
		bool found;
		const char *text;
	} conflicts[] = {
		{ attaches && target->kind == TARGET_SYSTEM,
		  "-p and -t do not go with --system-wide or --cgroup: choose one target" },
		{ target->no_inherit && target->kind == TARGET_SYSTEM,
		  "--no-inherit needs a command, -p or -t as the target" },
		{ target->tree && (!target->pids.ranges.count || target->no_inherit),
		  "--tree needs -p, and does not go with --no-inherit" },
		{ options->capture.jit && !attaches && !target->command,
		  "--jit acts only on a command, or on the processes of -p and -t; the names that "
		  "others write by themselves are recorded without it" },
		{ sampling->frequency && sampling->period,
		  "-F and -c both set the rate: give one, or a rate for each event, as in "
		  "cpu-clock/freq=99/" },
		{ options->output.live && options->output.path,
		  "--live writes no recording: to keep one too, use -o - | tee FILE | "
		  "kprof-convert --live -" },
		{ options->output.live && options->keep_last,
		  "--live does not go with --keep-last, which writes nothing until the end" },
		{ options->output.convert && options->output.path,
		  "--convert writes no recording: to name its "
		  "result, use --convert-args '-o FILE'" },
		{ sampling->off_cpu && target->cpus.ranges.count,
		  "--off-cpu does not go with --cpu: a thread may wake on any CPU" },
		{ sampling->branch_trace && shapes_samples,
		  "--branch-trace sets its own event and rate, and has no stacks: leave out "
		  "-e, -F, -c, -b, -g and --off-cpu" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++) {
		if (conflicts[i].found)
			return error_new("%s", conflicts[i].text);
	}
	return NULL;
}

static struct error *settle(struct options *options)
{
	struct sampling *sampling = &options->sampling;
	struct target_settings *target = &sampling->target;
	TRY(check_stray_value(options));
	if (sampling->call_graph == CALL_GRAPH_DEFAULT)
		sampling->call_graph = sampling->off_cpu ? CALL_GRAPH_DWARF : CALL_GRAPH_NONE;
	options->capture.reads_interpreters &= sampling->call_graph != CALL_GRAPH_NONE;
	if (target->kind == TARGET_SYSTEM || target->cgroup)
		target->kind = TARGET_SYSTEM;
	else if (target->pids.ranges.count || target->tids.ranges.count)
		target->kind = TARGET_ATTACHED;
	else if (target->command || target->cpus.ranges.count)
		target->kind = target->command ? TARGET_COMMAND : TARGET_SYSTEM;
	else
		return error_advise(error_new("there is nothing to record"),
				    "try kprof-record -- COMMAND, kprof-record -p PID or "
				    "kprof-record --system-wide; --help tells more");
	/* A command would only get the cgroup of whoever runs us. */
	options->capture.notes_cgroups = target->kind != TARGET_COMMAND;
	TRY(check_conflicts(options));
	if (!options->output.path)
		options->output.path = DEFAULT_OUTPUT;
	options->output.cache_folder = options->capture.cache_folder;
	options->output.no_cache = options->capture.no_cache;
	return NULL;
}

static const struct command_syntax syntax = {
	.options = table,
	.usage = "[OPTIONS] { -- COMMAND [ARGS] | -p PID | --system-wide }",
	.options_come_first = true,
	.take_flag = take_flag,
	.take_value = take_value,
};

struct error *options_parse(struct options *options, int argc, char *const *argv)
{
	*options = (struct options){ .arguments = argv,
				     .capture = { .reads_interpreters = true,
						  .cache_limit = CACHE_DEFAULT_LIMIT } };
	TRY(command_line_parse(&options->line, &syntax, options, argc, argv));
	if (options->line.is_answered)
		options->action = ACTION_NONE;
	if (options->line.operands.count)
		options->sampling.target.command = argv + argc - options->line.operands.count;
	return options->action == ACTION_RECORD ? settle(options) : NULL;
}

void options_deinit(struct options *options)
{
	struct target_settings *target = &options->sampling.target;
	number_list_deinit(&target->cpus);
	number_list_deinit(&target->pids);
	number_list_deinit(&target->tids);
	VECTOR_FREE(&options->sampling.events);
	VECTOR_FOR_EACH (word, &options->output.convert_args)
		free(*word);
	VECTOR_FREE(&options->output.convert_args);
	command_line_deinit(&options->line);
}
