/*
 * buffer: bytes that grow at the end. All zeros is an empty buffer.
 * Integers are written in this machine's byte order.
 */
#ifndef LIBUTIL_BUFFER_H
#define LIBUTIL_BUFFER_H

#include "libutil/base.h"

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);

/* Makes room for `more` bytes and returns where they go; the size stays. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t more)
{
	if (!buffer->data || more > buffer->capacity - buffer->size)
		buffer_grow(buffer, more);
	return buffer->data + buffer->size;
}

static inline void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

static inline void buffer_put_span(struct buffer *buffer, struct span bytes)
{
	buffer_put(buffer, bytes.data, bytes.size);
}

static inline void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline void buffer_put_u16(struct buffer *buffer, uint16_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
	buffer_put(buffer, &value, sizeof(value));
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){ buffer->data, buffer->size };
}

void buffer_put_varint(struct buffer *buffer, uint64_t value); /* As cursor_varint() reads it. */
void buffer_put_zeros(struct buffer *buffer, size_t count);
void buffer_put_text(struct buffer *buffer, const char *text);	 /* Without its NUL. */
void buffer_put_string(struct buffer *buffer, const char *text); /* With its NUL. */
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* The contents as a C string, valid until the buffer changes. The NUL is not counted. */
NEVER_NULL char *buffer_text(struct buffer *buffer);

#endif
