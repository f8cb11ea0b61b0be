#include "convert/name_pattern.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "libutil/buffer.h"

bool name_pattern_has(const char *pattern, char letter)
{
	for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2) {
		if (at[1] == letter)
			return true;
	}
	return false;
}

struct error *name_pattern_check(const char *pattern, uint64_t length)
{
	for (const char *at = pattern; (at = strchr(at, '%')); at += 2) {
		if (!at[1] || !strchr("nt%", at[1]))
			return error_advise(
				error_new("'%s' has a %% that stands for nothing", pattern),
				"write %%n for the interval's number, %%t for its start, "
				"or %%%% for a %%");
	}
	struct stat status;
	const bool is_stream = strcmp(pattern, "-") == 0 ||
			       (stat(pattern, &status) == 0 && S_ISCHR(status.st_mode));
	const bool has_time = name_pattern_has(pattern, 't');
	if (is_stream || name_pattern_has(pattern, 'n') || (has_time && length >= NS_PER_S))
		return NULL;
	return error_advise(error_new("each interval would overwrite %s", pattern),
			    has_time ? "%%t counts whole seconds, so add %%n" :
				       "put %%n (its number) or %%t (its start) in the name");
}

char *name_pattern_fill(const char *pattern, struct interval_stamp stamp)
{
	struct buffer name = { 0 };
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%') {
			buffer_put_u8(&name, (uint8_t)*at);
		} else if (*at == 'n') {
			buffer_printf(&name, "%" PRIu64, stamp.number);
		} else {
			struct tm date;
			char text[32];
			gmtime_r(&(time_t){ (time_t)(stamp.wall_time / NS_PER_S) }, &date);
			buffer_put(&name, text,
				   strftime(text, sizeof(text), "%Y%m%dT%H%M%SZ", &date));
		}
	}
	return buffer_text(&name);
}
