#include "libutil/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t scale;
};

char *parse_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

char *parse_line(char **rest)
{
	if (!*rest || !**rest)
		return NULL;
	char *line = strsep(rest, "\n");
	for (size_t length = strlen(line); length && line[length - 1] == '\r';)
		line[--length] = '\0';
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	return starts_with(line, byte_order_mark) ? line + strlen(byte_order_mark) : line;
}

bool parse_hex_field(char **rest, uint64_t *out)
{
	char *start = *rest + strspn(*rest, " \t");
	if (!isxdigit((unsigned char)*start))
		return false;
	char *end;
	errno = 0;
	*out = strtoull(start, &end, 16);
	if (errno || (*end && !isblank((unsigned char)*end)))
		return false;
	*rest = end + strspn(end, " \t");
	return true;
}

struct error *parse_number(const char *text, uint64_t max, uint64_t *out)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *digits = parse_trim(copy);
	char *end;
	errno = 0;
	*out = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)*digits) || *end)
		return error_new("'%s' is not a whole number", text);
	if (errno || *out > max)
		return error_new("%s is more than the limit of %" PRIu64, digits, max);
	return NULL;
}

/* Returns the unit that follows the number, or NULL if the text is anything else. */
static const struct unit *parse_scaled(const char *text, const struct unit *units, uint64_t *out)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *digits = parse_trim(copy);
	if (!isdigit((unsigned char)*digits) && *digits != '.')
		return NULL;
	char *end;
	const double number = strtod(digits, &end);
	if (end == digits)
		return NULL;
	const char *name = parse_trim(end);
	for (const struct unit *unit = units; unit->name; unit++) {
		const double scaled = number * (double)unit->scale + 0.5;
		if (strcasecmp(name, unit->name) == 0 && scaled < 0x1p62) {
			*out = (uint64_t)scaled;
			return unit;
		}
	}
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "", NS_PER_S },	  { "ns", 1 },
		{ "us", NS_PER_US },	  { "ms", NS_PER_MS },
		{ "s", NS_PER_S },	  { "sec", NS_PER_S },
		{ "m", 60 * NS_PER_S },	  { "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S }, { NULL, 0 },
	};
	if (parse_scaled(text, units, ns))
		return NULL;
	return error_advise(error_new("'%s' is not a time", text),
			    "write it as 500ms, 2.5s or 1m; a bare number is seconds");
}

struct error *parse_size(const char *text, uint64_t *bytes, bool *has_unit)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "b", 1 },		 { "k", KIB },	       { "kb", KIB },
		{ "kib", KIB },	    { "m", MIB },	 { "mb", MIB },	       { "mib", MIB },
		{ "g", KIB * MIB }, { "gb", KIB * MIB }, { "gib", KIB * MIB }, { NULL, 0 },
	};
	const struct unit *unit = parse_scaled(text, units, bytes);
	if (!unit)
		return error_advise(error_new("'%s' is not a size", text),
				    "write it as 4096, 512K or 16M");
	if (has_unit)
		*has_unit = *unit->name;
	return NULL;
}

struct error *number_list_parse(struct number_list *list, const char *text, uint32_t max)
{
	static const char separators[] = ", \t\r\n";
	CLEANUP(freep) char *copy = must_strdup(text);
	char *rest;
	char *item = strtok_r(copy, separators, &rest);
	if (!item)
		return error_new("the list is empty");
	for (; item; item = strtok_r(NULL, separators, &rest)) {
		char *dash = strchr(item + 1, '-');
		if (dash)
			*dash = '\0';
		uint64_t first, last;
		TRY(parse_number(item, max, &first));
		TRY(parse_number(dash ? dash + 1 : item, max, &last));
		if (last < first)
			return error_new("the range %" PRIu64 "-%" PRIu64 " runs backwards", first,
					 last);
		VECTOR_PUSH(&list->ranges,
			    (struct number_range){ (uint32_t)first, (uint32_t)last });
	}
	return NULL;
}

bool number_list_has(const struct number_list *list, uint32_t number)
{
	VECTOR_FOR_EACH (range, &list->ranges) {
		if (number >= range->first && number <= range->last)
			return true;
	}
	return false;
}

void number_list_deinit(struct number_list *list)
{
	VECTOR_FREE(&list->ranges);
}
