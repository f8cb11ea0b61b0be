/*
 * inputs: the inputs of one conversion. All are checked before any is read, but a file is open
 * only while it is, so there may be more of them than there are descriptors.
 */
#ifndef CONVERT_INPUTS_H
#define CONVERT_INPUTS_H

#include "convert/pipeline.h"

struct input {
	const char *path;
	const struct input_format *format;
	struct source source; /* Once it is closed, only its status and is_seekable hold. */
	bool is_open;
};

/* All zeros is none. */
struct inputs {
	VECTOR(struct input) list;
};

/* `format` is the one that the user named, or NULL. */
MUST_CHECK struct error *inputs_add(struct inputs *inputs, const char *path,
				    const struct input_format *format);
/* The same for one whose first bytes must not be waited for. */
MUST_CHECK struct error *inputs_add_unseen(struct inputs *inputs, const char *path,
					   const struct input_format *format);
void inputs_deinit(struct inputs *inputs);

const char *input_name(const struct input *input);

/* Reads all of it, and closes it. If it is incomplete or damaged, says so and clears the flag. */
MUST_CHECK struct error *input_feed(struct input *input, struct pipeline *pipeline,
				    bool *is_complete);

#endif
