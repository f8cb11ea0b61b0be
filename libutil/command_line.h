/*
 * command_line: reads a program's options with popt, and answers --help and --version.
 */
#ifndef LIBUTIL_COMMAND_LINE_H
#define LIBUTIL_COMMAND_LINE_H

#include <popt.h>

#include "libutil/error.h"

/* The ids of a program's own options are letters, or count up from OPTION_FIRST_LONG. */
enum { OPTION_HELP = 'h', OPTION_VERSION = 256, OPTION_FIRST_LONG };

#define OPTION_LETTER(id) ((int)(id) < OPTION_VERSION ? (char)((id)&0x7f) : '\0')
#define OPTION_FLAG(name, id, help)                                          \
	{                                                                    \
		name, OPTION_LETTER(id), POPT_ARG_NONE, NULL, id, help, NULL \
	}
#define OPTION_VALUE(name, id, value, help)                                     \
	{                                                                       \
		name, OPTION_LETTER(id), POPT_ARG_STRING, NULL, id, help, value \
	}
#define OPTION_HELP_AND_VERSION                             \
	OPTION_FLAG("help", OPTION_HELP, "show this help"), \
		OPTION_FLAG("version", OPTION_VERSION, "show the version")

struct command_syntax {
	const struct poptOption *options;
	const char *usage;
	bool options_come_first; /* The first operand ends them. */
	void (*take_flag)(void *context, int id);
	/* The option's name is put before its error. */
	struct error *(*take_value)(void *context, int id, char *value);
};

/* All zeros is empty. */
struct command_line {
	bool is_answered; /* --help or --version was all there was to do. */
	VECTOR(char *) operands;
	VECTOR(char *) values; /* What take_value() was given lasts as long as these. */
};

MUST_CHECK struct error *command_line_parse(struct command_line *line,
					    const struct command_syntax *syntax, void *context,
					    int argc, char *const *argv);
void command_line_deinit(struct command_line *line);

/* Gives the index of `text` among `choices`, which are written as "a, b, c". */
MUST_CHECK struct error *command_line_choose(const char *text, const char *choices, int *index);

#endif
