#include "libutil/perf/record_header.h"

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	const struct perf_event_header header = { .type = type, .misc = misc };
	buffer_put(out, &header, sizeof(header));
	return out->size - sizeof(header);
}

void record_pad(struct buffer *out, size_t start)
{
	buffer_put_zeros(out, ALIGN_UP(out->size - start, 8) - (out->size - start));
}

void record_set_size(struct buffer *out, size_t start)
{
	const uint16_t size = (uint16_t)(out->size - start);
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void record_finish(struct buffer *out, size_t start)
{
	record_pad(out, start);
	record_set_size(out, start);
}
