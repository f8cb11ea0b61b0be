/*
 * text: turns names, which may hold any bytes, and quantities into text for people.
 */
#ifndef LIBUTIL_TEXT_H
#define LIBUTIL_TEXT_H

#include "libutil/buffer.h"

/* Appends valid UTF-8 with no control characters: any other byte becomes \xNN. */
void text_put_printable(struct buffer *out, const char *bytes);
/* The same as a string that the caller frees. */
NEVER_NULL char *text_printable(const char *bytes);

/* Appends a JSON string, quotes included. A byte that is not UTF-8 becomes the text \xNN. */
void text_put_json(struct buffer *out, const char *bytes);

/* Appends a word so that a shell reads it back as one. */
void text_put_shell_word(struct buffer *out, const char *word);

/* The terminal columns that printable text takes. */
size_t text_width(const char *printable);
/*
 * Appends printable text, with "..." for as much of its middle as exceeds `columns`.
 * The cut comes just before the last part of a path, if that leaves room for a start.
 */
void text_put_shortened(struct buffer *out, const char *printable, size_t columns);

/* Returned by value, for use as an argument: printf("%s", text_size(n).text). */
struct short_text {
	char text[32];
};

struct short_text text_count(uint64_t count); /* 1,234,567 */
struct short_text text_size(uint64_t bytes);  /* 1.2 MB */
struct short_text text_duration(uint64_t ns); /* 12.3 ms */

static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
