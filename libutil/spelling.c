#include "libutil/spelling.h"

#include <ctype.h>

/* Longer names are not compared. */
#define NAME_LIMIT 128

static int folded(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* Levenshtein's distance, where letter case and '_' for '-' cost nothing. */
static size_t distance(const char *from, const char *to)
{
	const size_t length = strlen(to);
	if (length >= NAME_LIMIT)
		return SIZE_MAX;
	size_t row[NAME_LIMIT];
	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *from; from++) {
		size_t diagonal = row[0]++;
		for (size_t i = 1; i <= length; i++) {
			const size_t replace = diagonal + (folded(*from) != folded(to[i - 1]));
			diagonal = row[i];
			row[i] = MIN(replace, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

/* A name also counts as typed without its "subsystem:" or "pmu::". */
static size_t distance_to_name(const char *typed, const char *name)
{
	const char *colon = strchr(name, ':');
	const size_t whole = distance(typed, name);
	if (!colon || whole == SIZE_MAX)
		return whole;
	const size_t tail = distance(typed, colon + strspn(colon, ":")) + 1;
	return MIN(whole, tail);
}

struct spelling_guess spelling_guess_for(const char *typed)
{
	const size_t length = strlen(typed);
	return (struct spelling_guess){ typed, NULL, length < NAME_LIMIT ? length / 3 + 2 : 0 };
}

void spelling_consider(struct spelling_guess *guess, const char *name)
{
	const size_t edits = guess->edits ? distance_to_name(guess->typed, name) : 0;
	if (edits < guess->edits)
		*guess = (struct spelling_guess){ guess->typed, name, edits };
}
