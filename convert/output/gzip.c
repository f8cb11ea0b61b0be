#include "convert/output/gzip.h"

#define GZIP_WINDOW (15 + 16)
#define MEMORY_LEVEL 8
#define STEP (256 * KIB)

void gzip_init(z_stream *gzip, int level)
{
	*gzip = (z_stream){ 0 };
	if (deflateInit2(gzip, level, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		out_of_memory();
}

static void compress_into(z_stream *gzip, struct buffer *plain, struct buffer *out, int flush)
{
	gzip->next_in = plain->data;
	gzip->avail_in = (uInt)plain->size;
	do {
		gzip->next_out = buffer_reserve(out, STEP);
		gzip->avail_out = STEP;
		deflate(gzip, flush);
		out->size += STEP - gzip->avail_out;
	} while (gzip->avail_out == 0);
	plain->size = 0;
}

void gzip_put(z_stream *gzip, struct buffer *plain, struct buffer *out)
{
	compress_into(gzip, plain, out, Z_NO_FLUSH);
}

void gzip_finish(z_stream *gzip, struct buffer *plain, struct buffer *out)
{
	compress_into(gzip, plain, out, Z_FINISH);
	deflateEnd(gzip);
}
