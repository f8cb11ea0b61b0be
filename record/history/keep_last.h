/*
 * keep_last: the destination of --keep-last. It holds the latest rounds compressed, and of older
 * ones only what is needed to name the samples that remain.
 */
#ifndef RECORD_HISTORY_KEEP_LAST_H
#define RECORD_HISTORY_KEEP_LAST_H

#include "record/output/destination.h"
#include "record/output/stream.h"

/* Of compressed rounds; past it, the history covers less time than was asked for. */
#define KEEP_LAST_MAX_BYTES (256 * MIB)

struct keep_last_settings {
	uint64_t length;
	size_t max_bytes;
	const char *snapshot_path; /* Each snapshot adds a dot and its number. */
};

/* `name`, `preamble` and the path are borrowed. */
NEVER_NULL struct destination *keep_last_create(struct keep_last_settings settings, int fd,
						const char *name, const struct preamble *preamble);

#endif
