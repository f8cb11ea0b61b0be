/*
 * annotation: the source lines and the instructions of one function, wherever it was inlined too,
 * and the samples of each. Its own samples are those in its code and in what was inlined into it.
 */
#ifndef CONVERT_REPORT_ANNOTATION_H
#define CONVERT_REPORT_ANNOTATION_H

#include "convert/report/shown.h"

struct annotation_row {
	const char *file; /* NULL if not known. */
	uint32_t line;
	char *text; /* NULL if it cannot be read. */
	/* Of an instruction, whose file and line are those of its innermost inlined function. */
	const struct binary *binary;
	uint64_t address; /* As objdump shows it; where there is no file, at run time. */
	uint64_t size;
	/* From annotation_weigh(). */
	struct weight self, total;
	uint32_t last_bucket;
};

struct annotation_rows {
	VECTOR(struct annotation_row) list; /* In the order of the file, or of addresses. */
};

struct annotation {
	struct counted input;
	struct selection selection;
	bool with_inlined;
	struct annotation_rows lines, instructions;
	struct weight self, total;
};

/* Adds to the report's notes what it cannot show. Deinitialize it whatever the result. */
MUST_CHECK struct error *annotation_init(struct annotation *annotation, const struct counted *input,
					 const char *name, bool with_inlined);
void annotation_deinit(struct annotation *annotation);

/* Sets all weights to those of one event. */
void annotation_weigh(struct annotation *annotation, const struct event *event);

#endif
