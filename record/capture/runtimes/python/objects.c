#include "record/capture/runtimes/python/objects.h"

/* Python reads a path's byte that is not UTF-8 as this character plus the byte. */
#define ESCAPED_BYTES 0xdc00

bool python_is_a(struct remote *remote, uint64_t object, const char *type)
{
	const struct python_layout *layout = remote->process.layout;
	const uint64_t its_type = remote_u64(remote, object + layout->object_type);
	char name[32];
	const size_t size = MIN(strlen(type) + 1, sizeof(name));
	remote_copy(remote, remote_u64(remote, its_type + layout->type_name), name, size);
	return memcmp(name, type, size) == 0;
}

static void put_character(struct buffer *out, uint32_t character)
{
	if (character < 0x80 || (character & ~0x7fU) == ESCAPED_BYTES + 0x80) {
		buffer_put_u8(out, character ? (uint8_t)character : '?');
		return;
	}
	const unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
	buffer_put_u8(out, (uint8_t)(0xff80 >> more | character >> 6 * more));
	for (unsigned i = more; i--;)
		buffer_put_u8(out, 0x80 | (character >> 6 * i & 0x3f));
}

size_t python_read_text(struct remote *remote, uint64_t object, struct buffer *out)
{
	const struct python_layout *layout = remote->process.layout;
	const uint32_t state =
		remote_u32(remote, object + layout->text_state) >> layout->text_kind_bit;
	const size_t width = state & 7;
	const bool is_compact = state & 8, is_ascii = state & 16;
	const uint64_t length = remote_u64(remote, object + layout->text_length);
	remote->has_failed |= width != 1 && width != 2 && width != 4;
	if (remote->has_failed)
		return 0;
	const size_t size = (size_t)MIN(length, MAX_CHARACTERS) * width;
	const size_t header =
		is_compact && is_ascii ? layout->text_ascii_data : layout->text_wide_data;
	uint8_t units[MAX_CHARACTERS * sizeof(uint32_t)];
	/* That of a subclass lies elsewhere. */
	remote_copy(remote, is_compact ? object + header : remote_u64(remote, object + header),
		    units, size);
	for (size_t at = 0; at < size; at += width) {
		uint32_t character = 0;
		memcpy(&character, units + at, width);
		put_character(out, character);
	}
	return header + (is_compact ? size : 0);
}

void python_read_bytes(struct remote *remote, uint64_t object, size_t limit, struct buffer *out)
{
	const struct python_layout *layout = remote->process.layout;
	const uint64_t size = remote_u64(remote, object + layout->bytes_size);
	if (size > limit)
		return;
	remote_copy(remote, object + layout->bytes_data, buffer_reserve(out, (size_t)size),
		    (size_t)size);
	out->size += (size_t)size;
}
