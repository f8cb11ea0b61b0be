/*
 * output: where the recording goes: a file, standard output, or a kprof-convert of our own.
 * Until output_publish(), nothing that was there before is touched.
 */
#ifndef RECORD_OUTPUT_OUTPUT_H
#define RECORD_OUTPUT_OUTPUT_H

#include "libutil/os/outfile.h"

#define DEFAULT_OUTPUT "session.dat"
#define OUTPUT_MODE 0600

struct output_settings {
	const char *path;
	bool convert; /* Instead of writing to the path. */
	bool live;
	VECTOR(char *) convert_args;
	/* For the converter, as the user gave them to us. */
	const char *cache_folder;
	bool no_cache;
};

/* All zeros is one that is not open. */
struct output {
	struct outfile *file;
	pid_t converter;
	bool converter_draws; /* It has the terminal, so we show no progress. */
	int fd;
	const char *name;
};

MUST_CHECK struct error *output_open(struct output *output, const struct output_settings *settings);
/* True for a file of our making, which `name` then names. */
static inline bool output_is_file(const struct output *output)
{
	return output->file && !output->file->is_stream;
}

/* True if a command must not write to our standard output. */
bool output_takes_stdout(const struct output *output);
MUST_CHECK struct error *output_publish(struct output *output);
/* Ends the stream and waits for the converter, whose failure is ours. */
MUST_CHECK struct error *output_finish(struct output *output);
/* Ends a converter that is still there. */
void output_deinit(struct output *output);

#endif
