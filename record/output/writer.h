/*
 * writer: compresses and writes on threads of its own, so that sampling never waits for either.
 * Rounds queue up from writer_create() on, and go out from writer_start() on.
 */
#ifndef RECORD_OUTPUT_WRITER_H
#define RECORD_OUTPUT_WRITER_H

#include "record/os/system.h"
#include "record/output/destination.h"
#include "record/output/kernel_names.h"

struct writer;

NEVER_NULL struct writer *writer_create(const struct system *system);
/* Accepts NULL. */
void writer_destroy(struct writer *writer);

/* Call it before the start. */
void writer_store_kernel_names(struct writer *writer, struct kallsyms_store store);
/* Kernel names are looked up from the time `names_from` on, as that is slow. */
MUST_CHECK struct error *writer_start(struct writer *writer, struct destination *destination,
				      uint64_t names_from);
/* Waits until the destination has had every round. */
void writer_finish(struct writer *writer);

/* Queues a round, unless it is NULL, and returns an empty one. */
NEVER_NULL struct round *writer_exchange(struct writer *writer, struct round *round);

/* The weight of the rounds that are not written yet, less what may wait for a snapshot. */
size_t writer_backlog(const struct writer *writer);

#endif
