#include "record/perf/events/terms.h"

#include "libutil/parse.h"

void terms_split(struct terms *terms, char *text)
{
	for (char *value; (value = strsep(&text, ","));) {
		const char *name = parse_trim(strsep(&value, "="));
		if (*name || value)
			VECTOR_PUSH(&terms->list,
				    (struct term){ name, value ? parse_trim(value) : NULL });
	}
}

void terms_deinit(struct terms *terms)
{
	VECTOR_FREE(&terms->list);
}

struct error *term_number(const struct term *term, uint64_t max, uint64_t *out)
{
	return error_prefix(parse_number(term->value ? term->value : "1", max, out), "%s",
			    term->name);
}
