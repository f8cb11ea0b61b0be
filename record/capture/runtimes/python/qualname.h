/*
 * qualname: before 3.11 a code object has only its plain name. The qualified one is the function's,
 * to which a frame has no pointer, so it is sought where the call may have come from.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_QUALNAME_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_QUALNAME_H

#include "libutil/buffer.h"
#include "record/capture/runtimes/python/remote.h"

/* Replaces the plain `name` of the frame's code, if it finds a better. The remote never fails. */
void python_qualify(struct remote *remote, uint64_t frame, struct buffer *name);

#endif
