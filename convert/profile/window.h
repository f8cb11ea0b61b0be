/*
 * window: the span that --time names. Each end is a time from the recording's start, a time of day,
 * a date and a time as logs write them, or a time on the recording's clock as --dump writes it.
 */
#ifndef CONVERT_PROFILE_WINDOW_H
#define CONVERT_PROFILE_WINDOW_H

#include "libutil/error.h"

enum moment_kind { MOMENT_NONE, MOMENT_ELAPSED, MOMENT_AS_DUMPED, MOMENT_OF_DAY, MOMENT_OF_DATE };

struct moment {
	enum moment_kind kind;
	uint64_t ns;   /* From the start, from midnight or from the epoch. */
	bool has_zone; /* Else a time of day is local. */
	long zone;     /* Seconds east of UTC. */
};

/* All zeros is the whole recording. */
struct window {
	struct moment from, to;
};

MUST_CHECK struct error *window_parse(struct window *window, const char *text);

/*
 * Gives both ends from the recording's start, which was `start_time` on its own clock and
 * `wall_time` by the wall clock; 0 is "not known". With no end, `*to` is UINT64_MAX.
 */
MUST_CHECK struct error *window_place(const struct window *window, uint64_t start_time,
				      uint64_t wall_time, uint64_t *from, uint64_t *to);

struct date_text {
	char text[48];
};

/* As RFC 3339 has it: in UTC to the microsecond, or in local time to the millisecond. */
struct date_text window_date(uint64_t wall_time, bool is_local);

#endif
