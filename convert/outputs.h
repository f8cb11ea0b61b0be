/*
 * outputs: the outputs of one conversion, and their files. A file takes its name only when all of
 * them are complete, and none may replace an input or another output.
 */
#ifndef CONVERT_OUTPUTS_H
#define CONVERT_OUTPUTS_H

#include "convert/input/input.h"
#include "convert/name_pattern.h"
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
	const char *no_records;	    /* What the input is, if it has none. */
	bool has_other_readers;
	VECTOR(char *) names; /* As they were filled in. */
};

/* A summary comes last. With a `stamp`, file names are patterns. */
MUST_CHECK struct error *outputs_open(struct outputs *outputs,
				      const struct output_request *requests, size_t count,
				      const struct interval_stamp *stamp);
/* They may then be opened again. A file that was not written leaves no trace. */
void outputs_close(struct outputs *outputs);
/* The same, but it is an error if there is no use in another interval. */
MUST_CHECK struct error *outputs_end_interval(struct outputs *outputs);
void outputs_deinit(struct outputs *outputs);

/* True if one that is meant for a program goes to standard output. */
bool outputs_take_stdout(const struct outputs *outputs);

/* Writes the files, gives them their names, and prints the summary. */
MUST_CHECK struct error *outputs_write(struct outputs *outputs, const struct results *results);

#endif
