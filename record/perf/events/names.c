#include "record/perf/events/names.h"

#include "libutil/spelling.h"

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

const char *event_names_nearest(const struct event_names *names, const char *typed)
{
	struct spelling_guess guess = spelling_guess_for(typed);
	VECTOR_FOR_EACH (name, &names->list) {
		spelling_consider(&guess, name->text);
		if (name->synonym)
			spelling_consider(&guess, name->synonym);
	}
	return guess.nearest;
}
