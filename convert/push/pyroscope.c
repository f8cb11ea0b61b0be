#include "convert/push/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <time.h>

#include "convert/output/pprof.h"
#include "libutil/os/io.h"

#define SERVICE_KEY "service_name"
/* Of the server's 30, it takes a few for itself. */
#define MAX_LABELS 24
#define MAX_STACKS 16000
#define MAX_PLAIN_SIZE (4 * MIB)

struct error *pyroscope_check_url(const char *url)
{
	if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
	    strncasecmp(url, "https://", strlen("https://")) != 0)
		return error_advise(error_new("the URL does not start with http:// or https://"),
				    "name the server, as in http://localhost:4040");
	if (strchr(url, '@'))
		return error_advise(
			error_new(
				"the URL holds credentials, and any user can read a command line"),
			"set KPROF_PUSH_USER and KPROF_PUSH_PASSWORD_FILE");
	const char *host = strstr(url, "//") + 2;
	if (strpbrk(url, "?# \t\r\n") || !*host || strchr("/:", *host))
		return error_advise(error_new("the URL has a query, a space or no host"),
				    "name only the server, as in http://localhost:4040");
	return NULL;
}

static bool fits_service(char c)
{
	return (isascii(c) && isalnum(c)) || c == '_' || c == '-' || c == '.';
}

struct error *pyroscope_check_labels(const struct labels *labels)
{
	if (labels->list.count > MAX_LABELS)
		return error_new("--label: Pyroscope has room for %d labels", MAX_LABELS);
	VECTOR_FOR_EACH (label, &labels->list) {
		if (strpbrk(label->value, "{},"))
			return error_advise(error_new("--label: Pyroscope takes no comma or brace "
						      "in the value of %s",
						      label->key),
					    "give each label a --label of its own");
		if (strcmp(label->key, "pyroscope_spy") == 0)
			return error_new("--label: Pyroscope sets %s itself", label->key);
	}
	for (const char *at = labels_find(labels, SERVICE_KEY); at && *at; at++) {
		if (!fits_service(*at))
			return error_advise(
				error_new("--label: Pyroscope refuses '%s' as " SERVICE_KEY,
					  labels_find(labels, SERVICE_KEY)),
				"use letters, digits, and _ - .");
	}
	return NULL;
}

struct profile_needs pyroscope_needs(const struct labels *labels)
{
	return (struct profile_needs){ .stacks = true,
				       .inlined = true,
				       .lines = true,
				       .service = !labels_find(labels, SERVICE_KEY) };
}

/* The server makes service_name of what precedes the brace, and refuses a second one. */
static char *series_name(const struct labels *labels, const char *found_service)
{
	const char *service = labels_find(labels, SERVICE_KEY);
	struct buffer name = { 0 };
	for (const char *at = service ? service : found_service; *at; at++)
		buffer_put_u8(&name, (uint8_t)(fits_service(*at) ? *at : '_'));
	buffer_put_text(&name, name.size ? "{" : "unknown{");
	const size_t start = name.size;
	VECTOR_FOR_EACH (label, &labels->list) {
		if (label->value != service)
			buffer_printf(&name, "%s%s=%s", name.size > start ? "," : "", label->key,
				      label->value);
	}
	buffer_put_u8(&name, '}');
	return buffer_text(&name);
}

/*
 * Only the type "cpu" is shown with other clients' CPU time. Any other becomes a metric's name, and
 * one that holds "cpu" would be filed as CPU time too.
 */
static char *type_name(const struct report *report, const struct event *event)
{
	if (event_is_waits(event))
		return must_strdup("blocked");
	const struct event *first_clock = NULL;
	VECTOR_FOR_EACH (item, &report->events) {
		if (!first_clock && event_counts_time(item->event) && !event_is_waits(item->event))
			first_clock = item->event;
	}
	if (event == first_clock)
		return must_strdup("cpu");
	char *name = must_format("%s%s", isalpha((unsigned char)*event->name) ? "" : "event_",
				 event->name);
	for (char *at = name; *at; at++)
		*at = (char)(isascii(*at) && isalnum(*at) ? *at : '_');
	for (char *at = name; (at = strstr(at, "cpu"));)
		memcpy(at, (char[]){ 'C', 'P', 'U' }, 3);
	return name;
}

struct pusher {
	struct uploads *uploads;
	const struct results *results;
	char *url;
	uint64_t time; /* Each part gets its own, or the server would take it for a repeat. */
};

/* A gzip stream ends with the size of its contents. */
static size_t plain_size(const struct buffer *gzip)
{
	uint32_t size;
	memcpy(&size, gzip->data + gzip->size - sizeof(size), sizeof(size));
	return le32toh(size);
}

/* Pushes as many of the buckets as fit a profile, and returns how many that were. */
static size_t push_part(struct pusher *pusher, struct pprof_part part)
{
	const struct profile *profile = pusher->results->now.profile;
	struct upload upload = { 0 };
	part.time = pusher->time++;
	for (part.count = MIN(part.count, MAX_STACKS);; part.count /= 2) {
		upload.body.size = 0;
		pprof_encode_part(pusher->results, &part, &upload.body);
		if (part.count == 1 || plain_size(&upload.body) <= MAX_PLAIN_SIZE)
			break;
	}
	for (size_t i = 0; i < part.count; i++)
		upload.samples += profile_bucket(profile, part.buckets[i]).weight.samples;
	upload.url = must_strdup(pusher->url);
	upload.series = series_name(&pusher->results->options.labels,
				    profile_bucket(profile, *part.buckets).context->service.text);
	uploads_add(pusher->uploads, upload);
	return part.count;
}

static int compare_series(const void *left, const void *right, void *profile)
{
	const struct bucket a = profile_bucket(profile, *(const uint32_t *)left),
			    b = profile_bucket(profile, *(const uint32_t *)right);
	return a.event != b.event ? COMPARE(a.event, b.event) :
				    strcmp(a.context->service.text, b.context->service.text);
}

static char *request_url(const char *server, uint64_t from, uint64_t length)
{
	CLEANUP(freep) char *base = must_strdup(server);
	while (ends_with(base, "/"))
		base[strlen(base) - 1] = '\0';
	const bool has_endpoint = ends_with(base, "/ingest") && strchr(strstr(base, "//") + 2, '/');
	return must_format(
		"%s%s?format=pprof&spyName=kprof&from=%" PRIu64 "&until=%" PRIu64 "&name=", base,
		has_endpoint ? "" : "/ingest", from / NS_PER_S,
		MAX((from + length) / NS_PER_S, from / NS_PER_S + 1));
}

void pyroscope_push(struct uploads *uploads, const char *url, const struct results *results)
{
	struct profile *profile = results->now.profile;
	const struct report *report = results->now.report;
	const struct recording *recording = profile->model->recording;
	const uint64_t from = recording->host.wall_time ?
				      recording->host.wall_time + profile->needs.origin :
				      (uint64_t)time(NULL) * NS_PER_S;
	CLEANUP(freep) char *request = request_url(url, from, report->wall_time);
	struct pusher pusher = { uploads, results, request, from };
	const uint32_t count = profile_bucket_count(profile);
	CLEANUP(freep) uint32_t *order = must_calloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_series, profile);
	for (size_t first = 0, end = 0; first < count;) {
		while (end < count && compare_series(&order[first], &order[end], profile) == 0)
			end++;
		const struct event *event =
			recording->events.list.items[profile_bucket(profile, order[first]).event];
		CLEANUP(freep) char *type = type_name(report, event);
		first += push_part(&pusher, (struct pprof_part){ .event = event,
								 .type = type,
								 .buckets = order + first,
								 .count = end - first });
	}
}
