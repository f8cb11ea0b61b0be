#include "libutil/command_line.h"

#include <stdio.h>
#include <strings.h>

#include "libutil/parse.h"
#include "libutil/spelling.h"

static const char *name_of(const struct poptOption *option, int id)
{
	while (option->val != id)
		option++;
	return option->longName;
}

/* The long option that a word was cut from, grew from or misspells; or NULL. */
static const char *guess_option(const struct poptOption *option, const char *word)
{
	word += strspn(word, "-");
	CLEANUP(freep) char *typed = must_strndup(word, strcspn(word, "="));
	struct spelling_guess guess = spelling_guess_for(typed);
	for (; option->descrip && strlen(typed) >= 3; option++) {
		const char *name = option->longName;
		if (name && (starts_with(name, typed) || starts_with(typed, name)))
			return name;
		/* A short word is near to too many. */
		if (name && strlen(typed) > 4)
			spelling_consider(&guess, name);
	}
	return guess.nearest;
}

static struct error *bad_option(const struct poptOption *options, const char *word, int problem)
{
	struct error *err = error_new("%s: %s", word, poptStrerror(problem));
	const char *guess = problem == POPT_ERROR_BADOPT ? guess_option(options, word) : NULL;
	if (guess)
		return error_advise(err, "did you mean --%s? --help lists the options", guess);
	return error_advise(err, "%s --help lists the options", program_name());
}

static struct error *read_words(struct command_line *line, const struct command_syntax *syntax,
				void *context, poptContext popt)
{
	int id;
	while ((id = poptGetNextOpt(popt)) > 0) {
		if (id == OPTION_HELP)
			poptPrintHelp(popt, stdout, 0);
		if (id == OPTION_VERSION)
			printf("%s " PACKAGE_VERSION "\n", program_name());
		line->is_answered = id == OPTION_HELP || id == OPTION_VERSION;
		if (line->is_answered)
			return NULL;
		char *value = poptGetOptArg(popt);
		if (!value) {
			syntax->take_flag(context, id);
			continue;
		}
		VECTOR_PUSH(&line->values, value);
		TRY(error_prefix(syntax->take_value(context, id, value), "--%s",
				 name_of(syntax->options, id)));
	}
	if (id != -1)
		return bad_option(syntax->options, poptBadOption(popt, 0), id);
	for (const char *operand; (operand = poptGetArg(popt));)
		VECTOR_PUSH(&line->operands, must_strdup(operand));
	return NULL;
}

struct error *command_line_parse(struct command_line *line, const struct command_syntax *syntax,
				 void *context, int argc, char *const *argv)
{
	poptContext popt =
		poptGetContext(NULL, argc, (const char **)argv, syntax->options,
			       syntax->options_come_first ? POPT_CONTEXT_POSIXMEHARDER : 0);
	poptSetOtherOptionHelp(popt, syntax->usage);
	struct error *err = read_words(line, syntax, context, popt);
	poptFreeContext(popt);
	return err;
}

void command_line_deinit(struct command_line *line)
{
	VECTOR_FOR_EACH (text, &line->operands)
		free(*text);
	VECTOR_FOR_EACH (text, &line->values)
		free(*text);
	VECTOR_FREE(&line->operands);
	VECTOR_FREE(&line->values);
}

struct error *command_line_choose(const char *text, const char *choices, int *index)
{
	CLEANUP(freep) char *wanted = must_strdup(text);
	CLEANUP(freep) char *list = must_strdup(choices);
	*index = 0;
	for (char *rest = list; rest; ++*index) {
		if (strcasecmp(parse_trim(strsep(&rest, ",")), parse_trim(wanted)) == 0)
			return NULL;
	}
	return error_new("'%s' is not one of: %s", text, choices);
}
