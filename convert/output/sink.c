#include "convert/output/sink.h"

#include <errno.h>

#include "libutil/os/io.h"

struct error *sink_open(struct sink *sink, const char *path, mode_t mode)
{
	*sink = (struct sink){ 0 };
	return outfile_create(path, mode, &sink->file);
}

void sink_deinit(struct sink *sink)
{
	outfile_destroy(sink->file);
	buffer_deinit(&sink->bytes);
	error_destroy(sink->failure);
}

void sink_flush(struct sink *sink)
{
	if (!sink->failure && !sink->is_closed)
		sink->failure =
			io_write(sink->file->fd, sink->file->name, buffer_span(&sink->bytes));
	if (sink->failure && sink->failure->errnum == EPIPE) {
		error_destroy(TAKE(sink->failure));
		sink->is_closed = true;
	}
	sink->written += sink->bytes.size;
	sink->bytes.size = 0;
}

struct error *sink_finish(struct sink *sink)
{
	sink_flush(sink);
	return TAKE(sink->failure);
}
