#include "libutil/stream/block.h"

#include <xxhash.h>

#define BYTE_ORDER_MARK UINT32_C(0x01020304)
#define HEADER_COPY_SIZE (STREAM_HEADER_SIZE / 2)
#define CHECKSUM_SIZE sizeof(uint64_t)
#define OLDEST_READER 1
/* Below this, setting zstd up costs more than it saves. */
#define WORTH_COMPRESSING 512
#define SMALL_BLOCK (16 * KIB)

struct zstd_setting {
	int level;
	int hash_bits; /* 0 for the level's own. */
};

static const struct zstd_setting usual = { 1, 0 };
/* zstd would clear a table of 128 KiB, which a short run feels. */
static const struct zstd_setting for_small_blocks = { 1, 10 };
/* Only the last few samples make good matches. Far ones save nothing, and are slow both ways. */
static const struct zstd_setting for_flat_samples = { -1, 7 };

/* Appends the checksum of the `size` bytes that `out` ends with. */
static void put_checksum(struct buffer *out, size_t size, uint64_t seed)
{
	buffer_put_u64(out, XXH3_64bits_withSeed(out->data + out->size - size, size, seed));
}

/* True if the cursor stands at the checksum of all that it has passed. */
static bool checksum_holds(struct cursor *c, uint64_t seed)
{
	const size_t size = c->pos;
	const uint64_t checksum = cursor_u64(c);
	return !c->overrun && checksum == XXH3_64bits_withSeed(c->data, size, seed);
}

void stream_begin(struct stream_writer *stream, struct buffer *out)
{
	*stream = (struct stream_writer){ .id = random_u64() };
	for (int copy = 0; copy < 2; copy++) {
		buffer_put_text(out, STREAM_MAGIC);
		buffer_put_u32(out, BYTE_ORDER_MARK);
		buffer_put_u16(out, STREAM_VERSION);
		buffer_put_u16(out, OLDEST_READER);
		buffer_put_u64(out, stream->id);
		put_checksum(out, HEADER_COPY_SIZE - CHECKSUM_SIZE, 0);
	}
}

static void fill(struct block *block, ZSTD_CCtx *zstd, struct zstd_setting setting,
		 enum block_type type, uint16_t flags, struct span raw)
{
	const bool required =
		type == BLOCK_EVENTS || type == BLOCK_SIDEBAND || type == BLOCK_SAMPLES;
	block->type = (uint16_t)type;
	block->flags = flags | (required ? BLOCK_REQUIRED : 0);
	block->raw_size = (uint32_t)raw.size;
	block->body.size = 0;
	if (raw.size >= WORTH_COMPRESSING) {
		/* It takes no parameters after a block that did not fit. */
		ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, setting.level);
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, setting.hash_bits);
		const size_t size = ZSTD_compress2(zstd, buffer_reserve(&block->body, raw.size),
						   raw.size, raw.data, raw.size);
		if (!ZSTD_isError(size)) {
			block->flags |= BLOCK_ZSTD;
			block->body.size = size;
			return;
		}
	}
	buffer_put_span(&block->body, raw);
}

void block_fill(struct block *block, ZSTD_CCtx *zstd, enum block_type type, uint16_t flags,
		struct span raw)
{
	fill(block, zstd, raw.size < SMALL_BLOCK ? for_small_blocks : usual, type, flags, raw);
}

void block_fill_flat_samples(struct block *block, ZSTD_CCtx *zstd, struct span raw)
{
	fill(block, zstd, for_flat_samples, BLOCK_SAMPLES, 0, raw);
}

void stream_put_block(struct stream_writer *stream, const struct block *block, struct buffer *out)
{
	buffer_put_text(out, BLOCK_SYNC);
	buffer_put_u16(out, block->type);
	buffer_put_u16(out, block->flags);
	buffer_put_u32(out, stream->sequence++);
	buffer_put_u32(out, stream->sideband_count);
	buffer_put_u32(out, (uint32_t)block->body.size);
	buffer_put_u32(out, block->raw_size);
	buffer_put_u64(out, XXH3_64bits_withSeed(block->body.data, block->body.size, stream->id));
	put_checksum(out, BLOCK_HEADER_SIZE - CHECKSUM_SIZE, stream->id);
	buffer_put_span(out, buffer_span(&block->body));
	stream->sideband_count += block->type == BLOCK_SIDEBAND;
}

bool stream_has_magic(struct span head)
{
	const size_t length = strlen(STREAM_MAGIC);
	return (head.size && memcmp(head.data, STREAM_MAGIC, MIN(head.size, length)) == 0) ||
	       (head.size >= HEADER_COPY_SIZE + length &&
		memcmp(head.data + HEADER_COPY_SIZE, STREAM_MAGIC, length) == 0);
}

static bool parse_header_copy(struct span copy, struct stream_header *out)
{
	struct cursor c = cursor_over(copy, false);
	cursor_skip(&c, strlen(STREAM_MAGIC));
	out->swapped = c.swapped = cursor_u32(&c) != BYTE_ORDER_MARK;
	out->version = cursor_u16(&c);
	out->oldest_reader = cursor_u16(&c);
	out->id = cursor_u64(&c);
	return checksum_holds(&c, 0);
}

bool stream_header_parse(struct span head, struct stream_header *out)
{
	struct cursor c = cursor_over(head, false);
	struct stream_header second;
	const bool first_whole = parse_header_copy(cursor_bytes(&c, HEADER_COPY_SIZE), out);
	const bool second_whole = parse_header_copy(cursor_bytes(&c, HEADER_COPY_SIZE), &second);
	if (!first_whole)
		*out = second;
	out->damaged = !first_whole || !second_whole;
	return first_whole || second_whole;
}

bool block_header_parse(const struct stream_header *stream, struct span bytes,
			struct block_header *out)
{
	struct cursor c = cursor_over(bytes, stream->swapped);
	cursor_skip(&c, strlen(BLOCK_SYNC));
	out->type = cursor_u16(&c);
	out->flags = cursor_u16(&c);
	out->sequence = cursor_u32(&c);
	out->sideband_count = cursor_u32(&c);
	out->stored_size = cursor_u32(&c);
	out->raw_size = cursor_u32(&c);
	out->body_checksum = cursor_u64(&c);
	return checksum_holds(&c, stream->id) && out->raw_size <= BLOCK_MAX_RAW &&
	       out->stored_size <= out->raw_size;
}

void block_put_repeat(struct buffer *body, struct span literal, uint32_t length, uint32_t distance)
{
	buffer_put_u32(body, (uint32_t)literal.size);
	buffer_put_u32(body, length);
	buffer_put_u32(body, distance);
	buffer_put_span(body, literal);
}

static bool expand_repeats(struct cursor body, struct buffer *out)
{
	/* Pages that stay untouched cost nothing, and the buffer never has to move. */
	buffer_reserve(out, BLOCK_MAX_EXPANDED);
	while (cursor_left(&body)) {
		const uint32_t literal_size = cursor_u32(&body);
		const uint32_t length = cursor_u32(&body);
		const uint32_t distance = cursor_u32(&body);
		const struct span literal = cursor_bytes(&body, literal_size);
		if (body.overrun || length > distance || distance > out->size + literal.size ||
		    literal.size + length > BLOCK_MAX_EXPANDED - out->size)
			return false;
		buffer_put_span(out, literal);
		buffer_put(out, out->data + out->size - distance, length);
	}
	return true;
}

bool block_body_is_sound(const struct stream_header *stream, const struct block_header *header,
			 struct span stored)
{
	return XXH3_64bits_withSeed(stored.data, stored.size, stream->id) == header->body_checksum;
}

bool block_decode(const struct stream_header *stream, const struct block_header *header,
		  struct span stored, ZSTD_DCtx *zstd, struct buffer *scratch, struct buffer *out)
{
	const bool has_repeats = header->flags & BLOCK_REPEATS;
	struct buffer *raw = has_repeats ? scratch : out;
	raw->size = out->size = 0;
	if (header->flags & BLOCK_ZSTD) {
		const size_t size = ZSTD_decompressDCtx(zstd, buffer_reserve(raw, header->raw_size),
							header->raw_size, stored.data, stored.size);
		raw->size = ZSTD_isError(size) ? 0 : size;
	} else {
		buffer_put_span(raw, stored);
	}
	if (raw->size != header->raw_size)
		return false;
	return !has_repeats || expand_repeats(cursor_over(buffer_span(raw), stream->swapped), out);
}
