/*
 * direct: the destination that writes each round to the stream as it comes.
 */
#ifndef RECORD_OUTPUT_DIRECT_H
#define RECORD_OUTPUT_DIRECT_H

#include "record/output/destination.h"
#include "record/output/stream.h"

/* `name` and `preamble` are borrowed. */
NEVER_NULL struct destination *direct_create(int fd, const char *name,
					     const struct preamble *preamble);

#endif
