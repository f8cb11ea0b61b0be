/*
 * cursor: the one checked reader of bytes.
 * An overrun sticks and later reads give zeros, so a parser checks once, before it uses the values.
 */
#ifndef LIBUTIL_CURSOR_H
#define LIBUTIL_CURSOR_H

#include "libutil/base.h"

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t pos;
	bool swapped; /* Integers are in the other byte order. */
	bool overrun;
};

static inline struct cursor cursor_over(struct span bytes, bool swapped)
{
	return (struct cursor){ .data = bytes.data, .size = bytes.size, .swapped = swapped };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->overrun ? 0 : c->size - c->pos;
}

/* The next `count` items of `size` bytes; empty after an overrun. */
static inline struct span cursor_array(struct cursor *c, uint64_t count, size_t size)
{
	uint64_t total;
	c->overrun |= __builtin_mul_overflow(count, size, &total) || total > c->size - c->pos;
	if (c->overrun || total == 0)
		return (struct span){ (const uint8_t *)"", 0 };
	const struct span bytes = { c->data + c->pos, (size_t)total };
	c->pos += bytes.size;
	return bytes;
}

static inline struct span cursor_bytes(struct cursor *c, uint64_t size)
{
	return cursor_array(c, size, 1);
}

static inline struct span cursor_rest(struct cursor *c)
{
	return cursor_bytes(c, cursor_left(c));
}

static inline void cursor_skip(struct cursor *c, uint64_t size)
{
	cursor_bytes(c, size);
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
	c->overrun |= pos > c->size;
	if (!c->overrun)
		c->pos = (size_t)pos;
}

static inline void cursor_copy(struct cursor *c, void *out, size_t size)
{
	c->overrun |= size > c->size - c->pos;
	if (c->overrun || size == 0) {
		memset(out, 0, size);
		return;
	}
	memcpy(out, c->data + c->pos, size);
	c->pos += size;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	uint8_t value;
	cursor_copy(c, &value, sizeof(value));
	return value;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	uint16_t value;
	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	uint32_t value;
	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	uint64_t value;
	cursor_copy(c, &value, sizeof(value));
	return c->swapped ? __builtin_bswap64(value) : value;
}

/* Seven bits a byte, lowest group first. More than ten bytes is an overrun. */
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		const uint8_t byte = cursor_u8(c);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return c->overrun ? 0 : value;
	}
	c->overrun = true;
	return 0;
}

/* Text up to and including a NUL; "" after an overrun. */
static inline const char *cursor_string(struct cursor *c)
{
	const size_t left = cursor_left(c);
	const size_t length = left ? strnlen((const char *)c->data + c->pos, left) : 0;
	return (const char *)cursor_bytes(c, (uint64_t)length + 1).data;
}

/* The native u64 at `index` of a span that a cursor has already bounded. */
static inline uint64_t span_u64(struct span words, size_t index)
{
	uint64_t value;
	memcpy(&value, words.data + index * sizeof(value), sizeof(value));
	return value;
}

#endif
