/*
 * gzip: compresses a stream of bytes into a buffer, a piece at a time.
 */
#ifndef CONVERT_OUTPUT_GZIP_H
#define CONVERT_OUTPUT_GZIP_H

#include <zlib.h>

#include "libutil/buffer.h"

/* `level` is one of zlib's. */
void gzip_init(z_stream *gzip, int level);
/* Appends to `out`, and empties `plain`. */
void gzip_put(z_stream *gzip, struct buffer *plain, struct buffer *out);
/* The same for the last piece; it frees what gzip_init() took. */
void gzip_finish(z_stream *gzip, struct buffer *plain, struct buffer *out);

#endif
