#include "convert/push/http.h"

#ifdef HAVE_LIBCURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "convert/push/credentials.h"
#include "libutil/buffer.h"
#include "libutil/os/library.h"
#include "libutil/parse.h"

#define TIMEOUT_S 15L
#define MAX_ANSWER_SIZE (64 * KIB)
#define MAX_REASON_SIZE 400
#define LONGEST_RETRY_AFTER_S 300

#define FUNCTIONS(EACH, table)          \
	EACH(table, curl_easy_init)     \
	EACH(table, curl_easy_cleanup)  \
	EACH(table, curl_easy_setopt)   \
	EACH(table, curl_easy_perform)  \
	EACH(table, curl_easy_getinfo)  \
	EACH(table, curl_easy_escape)   \
	EACH(table, curl_easy_strerror) \
	EACH(table, curl_free)          \
	EACH(table, curl_slist_append)  \
	EACH(table, curl_slist_free_all)

#define SET(http, option, value) (http)->curl_easy_setopt((http)->handle, CURLOPT_##option, value)

struct http {
	FUNCTIONS(LIBRARY_MEMBER, )
	CURL *handle;
	struct curl_slist *headers;
	struct credentials credentials;
	const _Atomic uint64_t *deadline;
	struct buffer answer;
	char failure[CURL_ERROR_SIZE];
};

static size_t take_answer(char *data, size_t size, size_t count, void *context)
{
	struct buffer *answer = &((struct http *)context)->answer;
	buffer_put(answer, data, MIN(size * count, MAX_ANSWER_SIZE - answer->size));
	return size * count;
}

static int is_too_late(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		       curl_off_t sent)
{
	(void)to_get, (void)got, (void)to_send, (void)sent;
	return monotonic_ns() > atomic_load(((struct http *)context)->deadline);
}

static void add_header(struct http *http, const char *start, const char *value)
{
	if (!value)
		return;
	CLEANUP(freep) char *line = must_format("%s%s", start, value);
	http->headers = http->curl_slist_append(http->headers, line);
	if (!http->headers)
		out_of_memory();
}

static void configure(struct http *http)
{
	const struct credentials *credentials = &http->credentials;
	add_header(http, "Content-Type: ", "application/octet-stream");
	add_header(http, "Expect:", "");
	add_header(http, "X-Scope-OrgID: ", credentials->tenant);
	add_header(http, "Authorization: Bearer ", credentials->token);
	SET(http, HTTPHEADER, http->headers);
	SET(http, USERNAME, credentials->user);
	SET(http, PASSWORD, credentials->password);
	SET(http, USERAGENT, "kprof/" PACKAGE_VERSION);
	const char *authorities = getenv("SSL_CERT_FILE");
	if (authorities && *authorities)
		SET(http, CAINFO, authorities);
	SET(http, NOSIGNAL, 1L);
	SET(http, TIMEOUT, TIMEOUT_S);
	SET(http, ERRORBUFFER, http->failure);
	SET(http, WRITEFUNCTION, take_answer);
	SET(http, WRITEDATA, http);
	SET(http, XFERINFOFUNCTION, is_too_late);
	SET(http, XFERINFODATA, http);
	SET(http, NOPROGRESS, 0L);
}

struct error *http_create(const _Atomic uint64_t *deadline, struct http **out)
{
	struct http *http = *out = must_calloc(1, sizeof(*http));
	http->deadline = deadline;
	TRY(credentials_load(&http->credentials));
	TRY(error_advise(LIBRARY_LOAD("libcurl.so.4", FUNCTIONS, http),
			 "install libcurl4 (Debian) or libcurl (Fedora)"));
	http->handle = http->curl_easy_init();
	if (!http->handle)
		return error_new("libcurl does not start");
	configure(http);
	return NULL;
}

void http_destroy(struct http *http)
{
	if (!http)
		return;
	if (http->handle) {
		http->curl_easy_cleanup(http->handle);
		http->curl_slist_free_all(http->headers);
	}
	credentials_deinit(&http->credentials);
	buffer_deinit(&http->answer);
	free(http);
}

static char *describe_answer(struct http *http, long status)
{
	char *text = buffer_text(&http->answer);
	credentials_redact(&http->credentials, text);
	for (char *end = text; (end = strpbrk(end, "\r\n"));)
		*end = ' ';
	text = parse_trim(text);
	return must_format("the server answered %ld%s%.*s", status, *text ? ": " : "",
			   MAX_REASON_SIZE, text);
}

struct http_reply http_post(struct http *http, const struct http_request *request)
{
	char *escaped = http->curl_easy_escape(http->handle, request->last_value, 0);
	if (!escaped)
		out_of_memory();
	CLEANUP(freep) char *url = must_format("%s%s", request->url, escaped);
	http->curl_free(escaped);
	SET(http, URL, url);
	SET(http, POSTFIELDSIZE, (long)request->body.size);
	SET(http, POSTFIELDS, request->body.data);
	http->answer.size = 0;
	const CURLcode outcome = http->curl_easy_perform(http->handle);

	struct http_reply reply = { .is_untrusted = outcome == CURLE_PEER_FAILED_VERIFICATION ||
						    outcome == CURLE_SSL_CACERT_BADFILE };
	curl_off_t seconds = 0;
	http->curl_easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply.status);
	http->curl_easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	reply.retry_after = (uint64_t)MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_S) * NS_PER_S;
	/* An answer that is cut short still says what became of the request. */
	if (reply.status >= 200) {
		reply.reason = describe_answer(http, reply.status);
		return reply;
	}
	reply.status = 0;
	reply.reason = must_strdup(outcome == CURLE_ABORTED_BY_CALLBACK ?
					   "the server did not answer in time" :
				   *http->failure ? http->failure :
						    http->curl_easy_strerror(outcome));
	return reply;
}

#else

struct error *http_create(const _Atomic uint64_t *deadline, struct http **out)
{
	(void)deadline;
	*out = NULL;
	return error_advise(error_new("this kprof was built without libcurl"),
			    "write each interval with --every and --pprof, and upload the files");
}

void http_destroy(struct http *http)
{
	(void)http;
}

struct http_reply http_post(struct http *http, const struct http_request *request)
{
	(void)http;
	(void)request;
	abort();
}

#endif
