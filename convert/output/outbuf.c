#include "convert/output/outbuf.h"

#include <errno.h>

#include "libutil/os/io.h"

struct error *outbuf_open(struct outbuf *outbuf, const char *path, mode_t mode)
{
	*outbuf = (struct outbuf){ 0 };
	return outfile_create(path, mode, &outbuf->file);
}

void outbuf_deinit(struct outbuf *outbuf)
{
	outfile_destroy(outbuf->file);
	buffer_deinit(&outbuf->bytes);
	error_destroy(outbuf->failure);
}

void outbuf_flush(struct outbuf *outbuf)
{
	if (!outbuf->failure && !outbuf->is_closed)
		outbuf->failure =
			io_write(outbuf->file->fd, outbuf->file->name, buffer_span(&outbuf->bytes));
	if (outbuf->failure && outbuf->failure->errnum == EPIPE) {
		error_destroy(TAKE(outbuf->failure));
		outbuf->is_closed = true;
	}
	outbuf->written += outbuf->bytes.size;
	outbuf->bytes.size = 0;
}

struct error *outbuf_finish(struct outbuf *outbuf)
{
	outbuf_flush(outbuf);
	return TAKE(outbuf->failure);
}
