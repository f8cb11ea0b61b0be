/*
 * options: kprof-convert's command line.
 */
#ifndef CONVERT_OPTIONS_H
#define CONVERT_OPTIONS_H

#include "convert/outputs.h"
#include "convert/pipeline.h"
#include "libutil/command_line.h"

#define STATUS_DAMAGED 3

struct options {
	VECTOR(const char *) inputs;
	const char *base; /* Of --diff, or NULL. */
	bool normalize;
	uint64_t every; /* 0 without intervals. */
	const char *push_url;
	bool live;
	int ready_fd; /* Where the recorder that started us waits for our word; or 0. */
	const struct input_format *format; /* NULL to go by the magic. */
	VECTOR(struct output_request)
	requests; /* In the order of OUTPUTS, with at most one summary. */
	struct output_options output;
	struct name_sources sources;
	struct pipeline_settings pipeline;
	struct command_line line; /* These two own what the others point to. */
	char *default_cache;
};

/* Call options_deinit() whatever the result. */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_deinit(struct options *options);

#endif
