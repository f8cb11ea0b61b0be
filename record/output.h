/*
 * output: where the recording goes: a file, standard output, or a kprof-convert of our own.
 * Until output_publish(), nothing that was there before is touched.
 */
#ifndef RECORD_OUTPUT_H
#define RECORD_OUTPUT_H

#include "libutil/os/outfile.h"
#include "record/options.h"

#define OUTPUT_MODE 0600

/* All zeros is one that is not open. */
struct output {
	struct outfile *file;
	pid_t converter;
	int fd;
	const char *name;
};

MUST_CHECK struct error *output_open(struct output *output, const struct options *options);
/* True if a command must not write to our standard output. */
bool output_takes_stdout(const struct output *output);
MUST_CHECK struct error *output_publish(struct output *output);
/* Ends the stream and waits for the converter, whose failure is ours. */
MUST_CHECK struct error *output_finish(struct output *output);
/* Ends a converter that is still there. */
void output_deinit(struct output *output);

#endif
