/*
 * source_file: the text of a source file that debug information names, as it is now.
 */
#ifndef CONVERT_REPORT_SOURCE_FILE_H
#define CONVERT_REPORT_SOURCE_FILE_H

#include "convert/model/names.h"

struct source_file {
	struct buffer bytes;
	VECTOR(char *) lines;
	/* Why there are no lines, or why they may not be those that were compiled; else NULL. */
	char *doubt;
};

/* Looks under --symfs first. `binary` is what the file was compiled into. */
void source_file_load(struct source_file *file, struct names *names, struct binary *binary,
		      const char *path);
void source_file_deinit(struct source_file *file);

/* `number` counts from 1. NULL if there is no such line. */
static inline const char *source_file_line(const struct source_file *file, uint32_t number)
{
	return number && number <= file->lines.count ? file->lines.items[number - 1] : NULL;
}

#endif
