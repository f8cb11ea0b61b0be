/*
 * input: chooses the reader for an input, and runs it.
 * A reader fills in the recording and feeds its records. It returns an error only if nothing can
 * be saved; for a cut or damage it calls recording_damaged() and delivers all that it can.
 */
#ifndef CONVERT_INPUT_INPUT_H
#define CONVERT_INPUT_INPUT_H

#include "convert/input/feed.h"
#include "convert/input/source.h"

#define INPUT_HEAD_SIZE 64

struct input_format {
	const char *name; /* As --input-format spells it. */
	/* Given INPUT_HEAD_SIZE bytes, more of gzip, or all there are. NULL if there is no magic.
	 */
	bool (*has_magic)(struct span head);
	struct error *(*read)(struct source *source, struct feed *feed);
	bool is_aggregate; /* It has no records, and fills in the recording's aggregate. */
};

extern const struct input_format kprof_format;
extern const struct input_format perf_format;
extern const struct input_format operf_format;
extern const struct input_format akaros_format;
extern const struct input_format pprof_format;

MUST_CHECK struct error *input_format_by_name(const char *name, const struct input_format **out);

/* Settles the format: `*format` is the one that the user named, or NULL to go by the magic. */
MUST_CHECK struct error *input_identify(struct source *source, const struct input_format **format);

/* Reads all of the input into `next`, and finishes it. Every event then has a name. */
MUST_CHECK struct error *input_read(const struct input_format *format, struct source *source,
				    struct recording *recording, struct stage *next);

#endif
