/*
 * options: kprof-record's command line, checked as far as can be without asking the kernel.
 * A zero or a NULL is "not given".
 */
#ifndef RECORD_OPTIONS_H
#define RECORD_OPTIONS_H

#include "libutil/command_line.h"
#include "record/capture/settings.h"
#include "record/output/output.h"
#include "record/samplers.h"

enum action { ACTION_RECORD, ACTION_LIST_EVENTS, ACTION_NONE };

struct options {
	enum action action;
	char *const *arguments; /* All of argv. */
	const struct sampler_type *sampler;
	struct sampling sampling;
	struct capture_settings capture;
	struct output_settings output;
	uint64_t duration;
	uint64_t keep_last;
	struct command_line line; /* It owns the settings' text. */
};

/* Answers --help and --version itself. Call options_deinit() whatever the outcome. */
MUST_CHECK struct error *options_parse(struct options *options, int argc, char *const *argv);
void options_deinit(struct options *options);

#endif
