/*
 * options: kprof-convert's command line.
 */
#ifndef CONVERT_OPTIONS_H
#define CONVERT_OPTIONS_H

#include "convert/input/input.h"
#include "convert/output/output.h"
#include "libutil/command_line.h"

#define STATUS_USAGE 2
#define STATUS_DAMAGED 3

enum output_id { OUTPUT_PERF_DATA, OUTPUT_FOLDED, OUTPUT_FLAMEGRAPH, OUTPUT_PPROF, OUTPUT_COUNT };

struct options {
	const char *input;
	const char *base;		   /* Of --diff, or NULL. */
	const struct input_format *format; /* NULL to go by the magic. */
	const char *paths[OUTPUT_COUNT];   /* NULL for an output that is not wanted. */
	bool names_perf_data;		   /* Its path was given, and is not just the default. */
	bool json;
	bool dump;
	enum split by;
	struct report_options report;
	struct output_options output;
	struct filter_options filter;
	struct name_sources sources;
	VECTOR(const char *) elf_files;
	struct command_line line; /* These two own what the others point to. */
	char *default_cache;
};

/* Call options_deinit() whatever the result. */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_deinit(struct options *options);

#endif
