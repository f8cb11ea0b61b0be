/*
 * objects: reads an interpreter's plain objects. What is not of the kind that was asked for makes
 * the remote fail.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_OBJECTS_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_OBJECTS_H

#include "libutil/buffer.h"
#include "record/capture/runtimes/python/remote.h"

/* Longer text is cut off. */
#define MAX_CHARACTERS 1024

/* True if the object's type has this name, of fewer than 32 bytes. */
bool python_is_a(struct remote *remote, uint64_t object, const char *type);
/* Appends a str as UTF-8. Returns how many bytes of the object it was read from. */
size_t python_read_text(struct remote *remote, uint64_t object, struct buffer *out);
/* Appends a bytes, unless it is longer than `limit`. */
void python_read_bytes(struct remote *remote, uint64_t object, size_t limit, struct buffer *out);

#endif
