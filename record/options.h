/*
 * options: kprof-record's command line, checked as far as can be without asking the kernel.
 * A zero or a NULL is "not given".
 */
#ifndef RECORD_OPTIONS_H
#define RECORD_OPTIONS_H

#include "libutil/parse.h"
#include "libutil/stream/host.h"

#define DEFAULT_OUTPUT "session.dat"
#define FREQUENCY_HIGHEST UINT64_MAX

enum action { ACTION_RECORD, ACTION_LIST_EVENTS, ACTION_NONE };
enum call_graph { CALL_GRAPH_DEFAULT, CALL_GRAPH_NONE, CALL_GRAPH_FP, CALL_GRAPH_DWARF };

struct options {
	enum action action;
	char *const *arguments; /* All of argv. */
	char *const *command;	/* Its tail. */

	enum target_kind target;
	struct number_list cpus;
	struct number_list pids;
	struct number_list tids;
	char *cgroup;
	bool no_inherit;

	VECTOR(char *) events;
	uint64_t frequency;
	uint64_t period;
	enum call_graph call_graph; /* Never the default once parsed. */
	uint32_t dump_size;
	bool data_addresses;
	bool branch_any;
	bool branch_trace;
	bool off_cpu;
	uint64_t ring_size;

	uint64_t duration;
	uint64_t delay;
	uint64_t keep_last;

	char *output;
	bool convert;
	VECTOR(char *) convert_args;
	bool self_contained;
	char *cache_folder;
	bool no_cache;
	uint64_t cache_limit;
};

/* Answers --help and --version itself. Call options_deinit() whatever the outcome. */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_deinit(struct options *options);

static inline const char *options_output(const struct options *options)
{
	return options->output ? options->output : DEFAULT_OUTPUT;
}

#endif
