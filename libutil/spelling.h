/*
 * spelling: finds the name that a misspelt word most likely meant.
 */
#ifndef LIBUTIL_SPELLING_H
#define LIBUTIL_SPELLING_H

#include "libutil/base.h"

struct spelling_guess {
	const char *typed;
	const char *nearest; /* NULL while none is near. */
	size_t edits;
};

struct spelling_guess spelling_guess_for(const char *typed);
void spelling_consider(struct spelling_guess *guess, const char *name);

#endif
