#include "record/events/names.h"

#include <ctype.h>

/* Longer names are not compared. */
#define NAME_LIMIT 128

void event_names_add(struct event_names *names, char *text, const char *kind, const char *synonym)
{
	VECTOR_PUSH(&names->list, (struct event_name){ text, kind, synonym });
}

void event_names_deinit(struct event_names *names)
{
	VECTOR_FOR_EACH (name, &names->list)
		free(name->text);
	VECTOR_FREE(&names->list);
}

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

const char *event_names_nearest(const struct event_names *names, const char *typed)
{
	if (strlen(typed) >= NAME_LIMIT)
		return NULL;
	const char *nearest = NULL;
	size_t least = strlen(typed) / 3 + 2;
	VECTOR_FOR_EACH (name, &names->list) {
		const char *const spellings[] = { name->text, name->synonym };
		for (size_t i = 0; i < ARRAY_SIZE(spellings) && spellings[i]; i++) {
			const size_t edits = distance_to_name(typed, spellings[i]);
			if (edits < least) {
				least = edits;
				nearest = spellings[i];
			}
		}
	}
	return nearest;
}
