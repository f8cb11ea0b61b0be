#include "convert/profile/window.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "libutil/parse.h"

#define HOUR (60 * 60)
/* A time of day is at most this long before the recording; else it is the next day's. */
#define LONGEST_LEAD (6 * HOUR * NS_PER_S)

static const struct {
	const char *format;
	enum moment_kind kind;
} forms[] = {
	{ "%Y-%m-%dT%H:%M:%S", MOMENT_OF_DATE },
	{ "%Y-%m-%dt%H:%M:%S", MOMENT_OF_DATE },
	{ "%Y-%m-%d %H:%M:%S", MOMENT_OF_DATE },
	{ "%Y/%m/%d %H:%M:%S", MOMENT_OF_DATE }, /* Go, and nginx's error log. */
	{ "%d/%b/%Y:%H:%M:%S", MOMENT_OF_DATE }, /* Web servers' access logs. */
	{ "%b %d %H:%M:%S", MOMENT_OF_DAY },	 /* syslog has no year. */
	{ "%H:%M:%S", MOMENT_OF_DAY },
	{ "%H:%M", MOMENT_OF_DAY },
};

static const char *read_fraction(const char *rest, uint64_t *ns)
{
	*ns = 0;
	if ((*rest != '.' && *rest != ',') || !isdigit((unsigned char)rest[1]))
		return rest;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++rest); unit /= 10)
		*ns += (uint64_t)(*rest - '0') * unit;
	return rest;
}

/* Of the zones' names, only UTC's and our own are known. */
static bool read_zone(const char *rest, struct moment *moment)
{
	rest += strspn(rest, " ");
	tzset();
	if (!*rest || strcasecmp(rest, tzname[0]) == 0 || strcasecmp(rest, tzname[1]) == 0)
		return true;
	moment->has_zone = true;
	if (strcasecmp(rest, "Z") == 0 || strcasecmp(rest, "UTC") == 0 ||
	    strcasecmp(rest, "GMT") == 0)
		return true;
	unsigned digits[4] = { 0 }, count = 0;
	const char *c = rest + 1;
	for (; count < ARRAY_SIZE(digits) && isdigit((unsigned char)*c);
	     c += 1 + (count == 2 && c[1] == ':'))
		digits[count++] = (unsigned)(*c - '0');
	moment->zone = (long)((digits[0] * 10 + digits[1]) * 60 + digits[2] * 10 + digits[3]) *
		       (*rest == '-' ? -60 : 60);
	return (*rest == '+' || *rest == '-') && !*c && (count == 2 || count == 4);
}

static time_t seconds_of(struct tm date, const struct moment *moment)
{
	date.tm_isdst = -1;
	return moment->has_zone ? timegm(&date) - moment->zone : mktime(&date);
}

static bool read_clock_time(const char *text, struct moment *moment)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct tm date = { 0 };
		*moment = (struct moment){ .kind = forms[i].kind };
		const char *rest = strptime(text, forms[i].format, &date);
		if (!rest || !read_zone(read_fraction(rest, &moment->ns), moment))
			continue;
		const time_t seconds = moment->kind == MOMENT_OF_DATE ?
					       seconds_of(date, moment) :
					       date.tm_hour * HOUR + date.tm_min * 60 + date.tm_sec;
		moment->ns += (uint64_t)seconds * NS_PER_S;
		return seconds >= 0 && (uint64_t)seconds < INT64_MAX / NS_PER_S;
	}
	return false;
}

static struct error *parse_moment(const char *start, size_t length, struct moment *moment)
{
	CLEANUP(freep) char *copy = must_strndup(start, length);
	const char *text = parse_trim(copy);
	*moment = (struct moment){ .kind = *text ? MOMENT_ELAPSED : MOMENT_NONE };
	const char *point = strchr(text, '.');
	if (point && strlen(point + 1) == 9 && !text[strspn(text, ".0123456789")] &&
	    !strchr(point + 1, '.')) {
		moment->kind = MOMENT_AS_DUMPED;
		/* A double would lose the nanoseconds of a machine that has been up for months. */
		read_fraction(point, &moment->ns);
		moment->ns += strtoull(text, NULL, 10) % (INT64_MAX / NS_PER_S) * NS_PER_S;
		return NULL;
	}
	if (!strchr(text, ':'))
		return *text ? parse_duration(text, &moment->ns) : NULL;
	if (read_clock_time(text, moment))
		return NULL;
	return error_advise(error_new("'%s' is not a time of day", text),
			    "write it as 14:05:09.250 or 2026-03-01T14:05:09, with Z or +01:00 "
			    "unless it is local");
}

/* Some logs put a comma before the milliseconds, as in 14:05:09,250. */
static bool starts_fraction(const char *text, const char *comma)
{
	const size_t digits = strspn(comma + 1, "0123456789");
	return comma - text >= 3 && comma[-3] == ':' && digits >= 3 && comma[1 + digits] != '-' &&
	       comma[1 + digits] != '/' && strchr(comma + 1, ',');
}

struct error *window_parse(struct window *window, const char *text)
{
	const char *comma = strchr(text, ',');
	if (comma && starts_fraction(text, comma))
		comma = strchr(comma + 1, ',');
	if (!comma)
		return error_advise(error_new("'%s' is not FROM,TO", text),
				    "write it as 1.5,2s; either may be left out, as in ,500ms");
	TRY(parse_moment(text, (size_t)(comma - text), &window->from));
	TRY(parse_moment(comma + 1, strlen(comma + 1), &window->to));
	const struct moment *from = &window->from, *to = &window->to;
	/* Times of day may lie either side of midnight. */
	if (to->kind && to->kind != MOMENT_OF_DAY && (!from->kind || from->kind == to->kind) &&
	    to->ns <= from->ns)
		return error_new("'%s' does not end after it starts", text);
	return NULL;
}

static int64_t place_time_of_day(const struct moment *moment, uint64_t wall_time)
{
	const time_t start = (time_t)(wall_time / NS_PER_S) + moment->zone;
	struct tm date = { 0 };
	if (moment->has_zone)
		gmtime_r(&start, &date);
	else
		localtime_r(&start, &date);
	const int seconds = (int)(moment->ns / NS_PER_S);
	date.tm_hour = seconds / HOUR;
	date.tm_min = seconds / 60 % 60;
	date.tm_sec = seconds % 60;
	date.tm_mday--;
	for (int day = 0;; day++, date.tm_mday++) {
		const int64_t elapsed = (int64_t)((uint64_t)seconds_of(date, moment) * NS_PER_S +
						  moment->ns % NS_PER_S - wall_time);
		if (elapsed >= -(int64_t)LONGEST_LEAD || day == 2)
			return elapsed;
	}
}

/* Negative before the start. */
static int64_t place(const struct moment *moment, uint64_t start_time, uint64_t wall_time,
		     int64_t if_none)
{
	if (moment->kind == MOMENT_AS_DUMPED && moment->ns >= start_time / 2)
		return (int64_t)(moment->ns - start_time);
	if (moment->kind == MOMENT_OF_DAY)
		return place_time_of_day(moment, wall_time);
	return moment->kind ?
		       (int64_t)(moment->ns - (moment->kind == MOMENT_OF_DATE ? wall_time : 0)) :
		       if_none;
}

struct error *window_place(const struct window *window, uint64_t start_time, uint64_t wall_time,
			   uint64_t *from, uint64_t *to)
{
	if (!wall_time && MAX(window->from.kind, window->to.kind) >= MOMENT_OF_DAY)
		return error_advise(
			error_new("the input does not say when it started"),
			"count from its start, as in 1.5,2; perf says it with record -k mono");
	const int64_t start = place(&window->from, start_time, wall_time, INT64_MIN),
		      end = place(&window->to, start_time, wall_time, INT64_MAX);
	/* A start that is not known yet comes with the first sample. */
	if (end <= start && start_time)
		return error_new("the span does not end after it starts");
	*from = (uint64_t)MAX(start, 0);
	*to = window->to.kind ? (uint64_t)MAX(end, 0) : UINT64_MAX;
	return NULL;
}

struct date_text window_date(uint64_t wall_time, bool is_local)
{
	const time_t seconds = (time_t)(wall_time / NS_PER_S);
	const unsigned microseconds = (unsigned)(wall_time % NS_PER_S / NS_PER_US);
	struct date_text result;
	struct tm date = { 0 };
	(is_local ? localtime_r : gmtime_r)(&seconds, &date);
	const size_t length = strftime(result.text, sizeof(result.text), "%FT%T", &date);
	const int east = (int)(date.tm_gmtoff / 60);
	if (is_local)
		snprintf(result.text + length, sizeof(result.text) - length, ".%03u%c%02d:%02d",
			 microseconds / 1000, east < 0 ? '-' : '+', abs(east) / 60, abs(east) % 60);
	else
		snprintf(result.text + length, sizeof(result.text) - length, ".%06uZ",
			 microseconds);
	return result;
}
