/*
 * outputs: the outputs of one conversion, and their files. A file takes its name only when all of
 * them are complete, and none may replace an input or another output.
 */
#ifndef CONVERT_OUTPUTS_H
#define CONVERT_OUTPUTS_H

#include "convert/input/input.h"
#include "convert/output/output.h"

/* An output as the command line asks for it. */
struct output_request {
	const struct output *output;
	const char *value;
	bool is_default; /* The user did not name it, so it yields to an input of its name. */
};

/* All zeros is none. */
struct outputs {
	struct sample_sink watch; /* Stops the reading when there is no use in more. */
	VECTOR(struct output_job) jobs;
	VECTOR(struct stat) inputs; /* Add to them before the outputs are opened. */
};

/* One of the requests is a summary, and it comes last. */
MUST_CHECK struct error *outputs_open(struct outputs *outputs,
				      const struct output_request *requests, size_t count);
void outputs_deinit(struct outputs *outputs);

/* Writes the files, gives them their names, and prints the summary. */
MUST_CHECK struct error *outputs_write(struct outputs *outputs, const struct results *results);

#endif
