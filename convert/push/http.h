/*
 * http: posts to one server with libcurl, which is loaded on demand. Certificates are verified,
 * and no redirect is followed, so credentials go nowhere else.
 */
#ifndef CONVERT_PUSH_HTTP_H
#define CONVERT_PUSH_HTTP_H

#include <stdatomic.h>

#include "libutil/error.h"

struct http;

struct http_reply {
	long status;	      /* 0 if there was no answer. */
	bool is_untrusted;    /* The certificate was refused, so nothing was sent. */
	uint64_t retry_after; /* As the server asks, or 0. */
	char *reason;	      /* For a failure, one line without secrets. The caller frees it. */
};

/* A request is abandoned once the monotonic clock passes `*deadline`. */
MUST_CHECK struct error *http_create(const _Atomic uint64_t *deadline, struct http **out);
void http_destroy(struct http *http); /* Accepts NULL. */

struct http_request {
	const char *url;	/* With its query, up to the last parameter's `=`. */
	const char *last_value; /* It is escaped here. */
	struct span body;
};

struct http_reply http_post(struct http *http, const struct http_request *request);

#endif
