#include "libutil/buffer.h"

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_grow(struct buffer *buffer, size_t more)
{
	if (more > SIZE_MAX / 2 - buffer->size)
		out_of_memory();
	buffer->capacity = MAX(buffer->size + more, MAX(buffer->capacity * 2, 64));
	buffer->data = must_realloc(buffer->data, buffer->capacity, 1);
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_put_u8(buffer, (uint8_t)(value | 0x80));
	buffer_put_u8(buffer, (uint8_t)value);
}

void buffer_put_zeros(struct buffer *buffer, size_t count)
{
	memset(buffer_reserve(buffer, count), 0, count);
	buffer->size += count;
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text) + 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	CLEANUP(freep) char *text = FORMATTED(format);
	buffer_put_text(buffer, text);
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = 0;
	return (char *)buffer->data;
}
