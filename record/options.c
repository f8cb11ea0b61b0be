#include "record/options.h"

#include <ctype.h>
#include <popt.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "libutil/binary/cache.h"
#include "libutil/os/log.h"
#include "libutil/perf/abi.h"
#include "record/events/names.h"

#define MAX_CPU 65535
#define MAX_PID (4 * 1024 * 1024)
#define MAX_RING_SIZE (1024 * MIB)

enum long_option {
	OPT_CONVERT = 256,
	OPT_CONVERT_ARGS,
	OPT_LIST_EVENTS,
	OPT_CALL_GRAPH,
	OPT_BRANCH_TRACE,
	OPT_DURATION,
	OPT_DELAY,
	OPT_OFF_CPU,
	OPT_KEEP_LAST,
	OPT_SELF_CONTAINED,
	OPT_CACHE_FOLDER,
	OPT_CACHE_SIZE,
	OPT_NO_CACHE,
	OPT_VERSION,
};

#define LETTER(id) ((id) < OPT_CONVERT ? (char)((id)&0x7f) : '\0')
#define FLAG(name, id, help)                                          \
	{                                                             \
		name, LETTER(id), POPT_ARG_NONE, NULL, id, help, NULL \
	}
#define VALUE(name, id, value, help)                                     \
	{                                                                \
		name, LETTER(id), POPT_ARG_STRING, NULL, id, help, value \
	}

static const struct poptOption table[] = {
	VALUE("output", 'o', "FILE", "write here, not to " DEFAULT_OUTPUT "; - is standard output"),
	FLAG("convert", OPT_CONVERT, "pipe into kprof-convert, not to a file"),
	VALUE("convert-args", OPT_CONVERT_ARGS, "ARGS", "the same, with these arguments"),
	FLAG("system-wide", 'a', "record all processes"),
	VALUE("cpu", 'C', "LIST", "record only on these CPUs"),
	VALUE("cgroup", 'G', "PATH", "record only this cgroup"),
	VALUE("pid", 'p', "LIST", "attach to these processes"),
	VALUE("tid", 't', "LIST", "attach to these threads"),
	FLAG("no-inherit", 'i', "do not follow children"),
	VALUE("event", 'e', "LIST", "what to sample (default: cycles, else cpu-clock)"),
	FLAG("list-events", OPT_LIST_EVENTS, "show the events that open here"),
	VALUE("freq", 'F', "HZ", "samples a second, or max"),
	VALUE("count", 'c', "PERIOD", "events between samples"),
	FLAG(NULL, 'g', "record whole stacks: --call-graph dwarf"),
	VALUE("call-graph", OPT_CALL_GRAPH, "MODE", "none, fp, dwarf or dwarf,BYTES"),
	FLAG("data", 'd', "record data addresses"),
	FLAG("branch-any", 'b', "record branch stacks"),
	FLAG("branch-trace", OPT_BRANCH_TRACE, "record every user branch (Intel BTS)"),
	VALUE("mmap-pages", 'm', "N|SIZE", "size of each CPU's ring"),
	VALUE("duration", OPT_DURATION, "TIME", "stop after 500ms, 2s, 1m, ..."),
	VALUE("delay", OPT_DELAY, "TIME", "wait before sampling"),
	FLAG("off-cpu", OPT_OFF_CPU, "also record where threads wait"),
	VALUE("keep-last", OPT_KEEP_LAST, "TIME", "hold only this much; SIGUSR2 writes it out"),
	FLAG("self-contained", OPT_SELF_CONTAINED, "put the binaries into the recording"),
	VALUE("buildid-dir", OPT_CACHE_FOLDER, "DIR", "cache binaries here, not in ~/.debug"),
	VALUE("buildid-cache-size", OPT_CACHE_SIZE, "SIZE", "cap on that cache (default: 2G)"),
	FLAG("no-buildid-cache", OPT_NO_CACHE, "cache no binaries"),
	FLAG("quiet", 'q', "print only failures"),
	FLAG("verbose", 'v', "print details"),
	FLAG("help", 'h', "show this help"),
	FLAG("version", OPT_VERSION, "show the version"),
	{ "all-cpus", '\0', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 'a', NULL, NULL },
	POPT_TABLEEND,
};

static struct error *above_zero(struct error *err, const uint64_t *value)
{
	return err || *value ? err : error_new("it must be more than 0");
}

static struct error *set_text(char **field, const char *text)
{
	if (!*text)
		return error_new("the value is empty");
	free(*field);
	*field = must_strdup(text);
	return NULL;
}

static struct error *parse_call_graph(struct options *options, const char *text)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *size_text = copy;
	const char *mode = parse_trim(strsep(&size_text, ","));
	options->dump_size = 0;
	if (strcasecmp(mode, "dwarf") == 0)
		options->call_graph = CALL_GRAPH_DWARF;
	else if (!size_text && strcasecmp(mode, "fp") == 0)
		options->call_graph = CALL_GRAPH_FP;
	else if (!size_text && strcasecmp(mode, "none") == 0)
		options->call_graph = CALL_GRAPH_NONE;
	else
		return error_new("'%s' is not none, fp, dwarf or dwarf,BYTES", text);
	if (!size_text)
		return NULL;
	uint64_t size;
	TRY(above_zero(parse_size(size_text, &size, NULL), &size));
	if (size > 64 * KIB)
		return error_new("the kernel dumps at most %d bytes of stack", STACK_COPY_MAX);
	options->dump_size = (uint32_t)MIN(ALIGN_UP(size, 8), STACK_COPY_MAX);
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

static struct error *add_convert_args(struct options *options, char *text)
{
	options->convert = true;
	if (!*parse_trim(text))
		return NULL;
	int count;
	CLEANUP(freep) const char **words = NULL;
	const int problem = poptParseArgvString(text, &count, &words);
	if (problem)
		return error_new("%s", poptStrerror(problem));
	for (int i = 0; i < count; i++)
		VECTOR_PUSH(&options->convert_args, must_strdup(words[i]));
	return NULL;
}

/* As when a shell variable that should have been the value is empty. */
static bool is_an_option(const char *text)
{
	return starts_with(text, "--") ||
	       (*text == '-' && isalpha((unsigned char)text[1]) && !text[2]);
}

static struct error *take_value(struct options *options, int id, char *text)
{
	if (id != OPT_CONVERT_ARGS && is_an_option(text))
		return error_new("the value is missing before %s", text);
	switch (id) {
	case 'o':
		return set_text(&options->output, text);
	case OPT_CONVERT_ARGS:
		return add_convert_args(options, text);
	case 'C':
		return number_list_parse(&options->cpus, text, MAX_CPU);
	case 'G':
		return set_text(&options->cgroup, text);
	case 'p':
		return number_list_parse(&options->pids, text, MAX_PID);
	case 't':
		return number_list_parse(&options->tids, text, MAX_PID);
	case 'e':
		VECTOR_PUSH(&options->events, must_strdup(text));
		return NULL;
	case 'F':
		return parse_frequency(text, &options->frequency);
	case 'c':
		return above_zero(parse_number(text, INT64_MAX, &options->period),
				  &options->period);
	case OPT_CALL_GRAPH:
		return parse_call_graph(options, text);
	case 'm':
		return parse_ring_size(text, &options->ring_size);
	case OPT_DURATION:
		return above_zero(parse_duration(text, &options->duration), &options->duration);
	case OPT_DELAY:
		return parse_duration(text, &options->delay);
	case OPT_KEEP_LAST:
		return above_zero(parse_duration(text, &options->keep_last), &options->keep_last);
	case OPT_CACHE_FOLDER:
		return set_text(&options->cache_folder, text);
	default:
		return above_zero(parse_size(text, &options->cache_limit, NULL),
				  &options->cache_limit);
	}
}

static void take_flag(struct options *options, int id)
{
	options->convert |= id == OPT_CONVERT;
	options->no_inherit |= id == 'i';
	options->data_addresses |= id == 'd';
	options->branch_any |= id == 'b';
	options->branch_trace |= id == OPT_BRANCH_TRACE;
	options->off_cpu |= id == OPT_OFF_CPU;
	options->self_contained |= id == OPT_SELF_CONTAINED;
	options->no_cache |= id == OPT_NO_CACHE;
	if (id == 'a')
		options->target = TARGET_SYSTEM;
	if (id == 'g' && options->call_graph <= CALL_GRAPH_NONE)
		options->call_graph = CALL_GRAPH_DWARF;
	if (id == 'q' || id == 'v')
		log_set_level(id == 'q' ? LOG_QUIET : LOG_VERBOSE);
	if (id == OPT_LIST_EVENTS)
		options->action = ACTION_LIST_EVENTS;
}

static const char *name_of(int id)
{
	const struct poptOption *option = table;
	while (option->val != id)
		option++;
	return option->longName;
}

/* The long option that a word was cut from, grew from or misspells; or NULL. */
static char *guess_option(const char *word)
{
	word += strspn(word, "-");
	CLEANUP(freep) char *typed = must_strndup(word, strcspn(word, "="));
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	for (const struct poptOption *option = table; option->descrip; option++) {
		const char *name = option->longName;
		if (!name || strlen(typed) < 3)
			continue;
		if (starts_with(name, typed) || starts_with(typed, name))
			return must_strdup(name);
		event_names_add(&names, must_strdup(name), "option", NULL);
	}
	/* A short word is near to too many. */
	const char *nearest = strlen(typed) > 4 ? event_names_nearest(&names, typed) : NULL;
	return nearest ? must_strdup(nearest) : NULL;
}

static struct error *bad_option(const char *word, int problem)
{
	struct error *err = error_new("%s: %s", word, poptStrerror(problem));
	CLEANUP(freep) char *guess = problem == POPT_ERROR_BADOPT ? guess_option(word) : NULL;
	if (guess)
		return error_advise(err, "did you mean --%s? --help lists the options", guess);
	return error_advise(err, "kprof-record --help lists the options");
}

static struct error *read_options(struct options *options, poptContext context)
{
	int id;
	while ((id = poptGetNextOpt(context)) > 0) {
		if (id == 'h' || id == OPT_VERSION) {
			if (id == 'h')
				poptPrintHelp(context, stdout, 0);
			else
				puts("kprof-record " PACKAGE_VERSION);
			options->action = ACTION_NONE;
			return NULL;
		}
		CLEANUP(freep) char *text = poptGetOptArg(context);
		if (text)
			TRY(error_prefix(take_value(options, id, text), "--%s", name_of(id)));
		else
			take_flag(options, id);
	}
	return id == -1 ? NULL : bad_option(poptBadOption(context, 0), id);
}

/* Without --, the command starts at the first word that no option took. */
static struct error *check_stray_value(const struct options *options)
{
	if (!options->command || strcmp(options->command[-1], "--") == 0)
		return NULL;
	const char *word = options->command[0];
	if (options->call_graph == CALL_GRAPH_DWARF &&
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
	const bool attaches = options->pids.ranges.count || options->tids.ranges.count;
	const bool shapes_samples = options->events.count || options->frequency ||
				    options->period || options->branch_any ||
				    options->call_graph != CALL_GRAPH_NONE || options->off_cpu;
	const struct {
		bool found;
		const char *text;
	} conflicts[] = {
		{ attaches && options->target == TARGET_SYSTEM,
		  "-p and -t do not go with --system-wide or --cgroup: choose one target" },
		{ options->no_inherit && options->target == TARGET_SYSTEM,
		  "--no-inherit needs a command, -p or -t as the target" },
		{ options->frequency && options->period,
		  "-F and -c both set the rate: give one, or a rate for each event, as in "
		  "cpu-clock/freq=99/" },
		{ options->convert && options->output, "--convert writes no recording: to name its "
						       "result, use --convert-args '-o FILE'" },
		{ options->off_cpu && options->cpus.ranges.count,
		  "--off-cpu does not go with --cpu: a thread may wake on any CPU" },
		{ options->branch_trace && shapes_samples,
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
	TRY(check_stray_value(options));
	if (options->call_graph == CALL_GRAPH_DEFAULT)
		options->call_graph = options->off_cpu ? CALL_GRAPH_DWARF : CALL_GRAPH_NONE;
	if (options->target == TARGET_SYSTEM || options->cgroup)
		options->target = TARGET_SYSTEM;
	else if (options->pids.ranges.count || options->tids.ranges.count)
		options->target = TARGET_ATTACHED;
	else if (options->command || options->cpus.ranges.count)
		options->target = options->command ? TARGET_COMMAND : TARGET_SYSTEM;
	else
		return error_advise(error_new("there is nothing to record"),
				    "try kprof-record -- COMMAND, kprof-record -p PID or "
				    "kprof-record --system-wide; --help tells more");
	return check_conflicts(options);
}

struct error *options_parse(struct options *options, int argc, char *const *argv)
{
	*options = (struct options){ .arguments = argv, .cache_limit = CACHE_DEFAULT_LIMIT };
	poptContext context =
		poptGetContext(NULL, argc, (const char **)argv, table, POPT_CONTEXT_POSIXMEHARDER);
	poptSetOtherOptionHelp(context, "[OPTIONS] { -- COMMAND [ARGS] | -p PID | --system-wide }");
	struct error *err = read_options(options, context);
	int command_words = 0;
	while (poptGetArg(context))
		command_words++;
	poptFreeContext(context);
	if (command_words)
		options->command = argv + argc - command_words;
	return err || options->action != ACTION_RECORD ? err : settle(options);
}

void options_deinit(struct options *options)
{
	number_list_deinit(&options->cpus);
	number_list_deinit(&options->pids);
	number_list_deinit(&options->tids);
	VECTOR_FOR_EACH (event, &options->events)
		free(*event);
	VECTOR_FREE(&options->events);
	free(options->cgroup);
	free(options->output);
	VECTOR_FOR_EACH (word, &options->convert_args)
		free(*word);
	VECTOR_FREE(&options->convert_args);
	free(options->cache_folder);
}
