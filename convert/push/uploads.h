/*
 * uploads: a bounded queue of profiles, and the thread that sends them in order. What the server
 * may yet accept is sent again after a growing pause. When the queue is full the oldest is dropped,
 * and all that is dropped is counted and said.
 */
#ifndef CONVERT_PUSH_UPLOADS_H
#define CONVERT_PUSH_UPLOADS_H

#include "libutil/buffer.h"
#include "libutil/error.h"

#define UPLOADS_MAX_BYTES (16 * MIB)

struct upload {
	char *url;    /* Up to the value of its last parameter, */
	char *series; /* which is this, not yet escaped. */
	struct buffer body;
	uint64_t samples;
};

struct uploads;

/*
 * With `may_wait` the input can wait for us, as a file can, so nothing is dropped for as long as
 * the server keeps accepting. Call uploads_destroy() whatever the result.
 */
MUST_CHECK struct error *uploads_create(bool may_wait, size_t max_bytes, struct uploads **out);
void uploads_destroy(struct uploads *uploads); /* Accepts NULL. */

/* Takes over what `upload` holds. */
void uploads_add(struct uploads *uploads, struct upload upload);

/* Gives the rest a few seconds, and says how all went. It is an error if none at all arrived. */
MUST_CHECK struct error *uploads_finish(struct uploads *uploads);

#endif
