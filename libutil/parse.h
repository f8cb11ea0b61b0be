/*
 * parse: numbers, times, sizes, lists and lines as people type and save them.
 * Space around a value and letter case never matter. An error quotes the value; the caller
 * adds which option or file it came from.
 */
#ifndef LIBUTIL_PARSE_H
#define LIBUTIL_PARSE_H

#include "libutil/error.h"

/* Cuts white space off both ends, in place. */
char *parse_trim(char *text);

/* Cuts the next line off `*rest`, in place, without its LF or CRLF. NULL at the end. */
char *parse_line(char **rest);

/* Reads hex digits, with or without 0x, and the blanks around them; false if there are none. */
bool parse_hex_field(char **rest, uint64_t *out);

/* Decimal, or hex after 0x. */
MUST_CHECK struct error *parse_number(const char *text, uint64_t max, uint64_t *out);
/* 500ms, 2s, 1.5m, 1h; a bare number is seconds. */
MUST_CHECK struct error *parse_duration(const char *text, uint64_t *ns);
/* 4096, 512K, 16MiB, 1g, in powers of 1024. `has_unit` may be NULL. */
MUST_CHECK struct error *parse_size(const char *text, uint64_t *bytes, bool *has_unit);

struct number_range {
	uint32_t first;
	uint32_t last;
};

/* All zeros is an empty list. */
struct number_list {
	VECTOR(struct number_range) ranges;
};

/* Appends a list such as "0-3, 8"; commas or spaces part the items. */
MUST_CHECK struct error *number_list_parse(struct number_list *list, const char *text,
					   uint32_t max);
bool number_list_has(const struct number_list *list, uint32_t number);
void number_list_deinit(struct number_list *list);

#endif
