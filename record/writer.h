/*
 * writer: compresses and writes on threads of its own, so that draining never waits for either.
 * Batches queue up from writer_create() on, and go out from writer_start() on.
 */
#ifndef RECORD_WRITER_H
#define RECORD_WRITER_H

#include "record/options.h"
#include "record/window.h"

struct writer;

NEVER_NULL struct writer *writer_create(const struct options *options, const char *proc,
					size_t cpu_count);
/* Accepts NULL. One that was started must have been finished. */
void writer_destroy(struct writer *writer);

/* `name` and `preamble` are borrowed. */
MUST_CHECK struct error *writer_start(struct writer *writer, int fd, const char *name,
				      const struct preamble *preamble);
/* Writes what is queued, then the end of the recording. */
MUST_CHECK struct error *writer_finish(struct writer *writer, const struct end_fact *end,
				       struct summary *summary);

/* Queues a batch, unless it is NULL, and returns an empty one. */
NEVER_NULL struct batch *writer_exchange(struct writer *writer, struct batch *batch);
/* The weight of the batches that are not written yet, less what may wait for a snapshot. */
size_t writer_backlog(const struct writer *writer);
uint64_t writer_size(const struct writer *writer);
bool writer_has_failed(const struct writer *writer);
/* Each was reported when it failed. Valid after writer_finish(). */
unsigned writer_failed_snapshots(const struct writer *writer);

#endif
