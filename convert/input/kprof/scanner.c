#include "convert/input/kprof/scanner.h"

#include <inttypes.h>

#include "libutil/text.h"

#define SEARCH_SIZE (64 * KIB)

/* How far on the next block may start, if `bytes` do not start with a sound header. */
static size_t distance_to_sync(struct span bytes)
{
	const size_t sync_size = strlen(BLOCK_SYNC);
	const uint8_t *sync = memmem(bytes.data + 1, bytes.size - 1, BLOCK_SYNC, sync_size);
	return sync ? (size_t)(sync - bytes.data) : bytes.size - (sync_size - 1);
}

/* Steps to the next sound block header, or to the end of the input. */
static struct error *find_header(struct block_scanner *scanner, struct block_header *header,
				 bool *found)
{
	const uint64_t from = MAX(scanner->source->offset, scanner->reported_until);
	for (;;) {
		struct span bytes;
		TRY(source_peek(scanner->source, BLOCK_HEADER_SIZE, &bytes));
		*found = block_header_parse(scanner->stream, bytes, header);
		if (*found)
			break;
		if (bytes.size < BLOCK_HEADER_SIZE) {
			source_consume(scanner->source, bytes.size);
			break;
		}
		source_consume(scanner->source, distance_to_sync(bytes));
	}
	if (scanner->source->offset > from)
		recording_damaged(scanner->recording,
				  "%s bytes from byte %" PRIu64
				  " are no whole block and were skipped",
				  text_count(scanner->source->offset - from).text, from);
	return NULL;
}

struct error *block_scanner_next(struct block_scanner *scanner, struct block_job *job, bool *found)
{
	struct source *source = scanner->source;
	for (;;) {
		*job = (struct block_job){ 0 };
		TRY(find_header(scanner, &job->header, found));
		if (!*found)
			return NULL;
		const size_t size = BLOCK_HEADER_SIZE + (size_t)job->header.stored_size;
		struct span bytes;
		TRY(source_peek(source, size, &bytes));
		job->offset = source->offset;
		job->stored = (struct span){ bytes.data + BLOCK_HEADER_SIZE,
					     MIN(size, bytes.size) - BLOCK_HEADER_SIZE };
		if (block_body_is_sound(scanner->stream, &job->header, job->stored)) {
			job->stored_in = chunk_share(source->chunk);
			source_consume(source, BLOCK_HEADER_SIZE + job->stored.size);
			return NULL;
		}
		/* If bytes fell out of this block, the next one starts inside it. */
		source_consume(source, BLOCK_HEADER_SIZE);
		scanner->reported_until = job->offset + size;
		recording_damaged(scanner->recording,
				  "the block at byte %" PRIu64 " is %s and was skipped",
				  job->offset, bytes.size < size ? "cut short" : "damaged");
	}
}

/* As find_header(), but from the job's offset on, and without moving the source. */
static struct error *find_header_ahead(const struct block_scanner *scanner, struct block_job *job,
				       struct buffer *scratch, bool *found)
{
	for (size_t size = BLOCK_HEADER_SIZE;; size = SEARCH_SIZE) {
		TRY(source_read_at(scanner->source, job->offset, size, scratch));
		struct cursor c = cursor_over(buffer_span(scratch), false);
		while (cursor_left(&c) >= BLOCK_HEADER_SIZE) {
			const struct span bytes = { c.data + c.pos, cursor_left(&c) };
			*found = block_header_parse(scanner->stream, bytes, &job->header);
			if (*found)
				return NULL;
			const size_t distance = distance_to_sync(bytes);
			cursor_skip(&c, distance);
			job->offset += distance;
		}
		if (!c.pos)
			return NULL;
	}
}

struct error *block_scanner_look_ahead(const struct block_scanner *scanner, enum block_type type,
				       uint64_t from, struct block_job *job, bool *found)
{
	CLEANUP(chunk_releasep) struct chunk *chunk = chunk_create();
	*job = (struct block_job){ .offset = from };
	for (;; job->offset += BLOCK_HEADER_SIZE + job->header.stored_size) {
		*found = false;
		TRY(find_header_ahead(scanner, job, &chunk->bytes, found));
		if (!*found)
			return NULL;
		if (job->header.type != type || !block_is_known(&job->header))
			continue;
		TRY(source_read_at(scanner->source, job->offset + BLOCK_HEADER_SIZE,
				   job->header.stored_size, &chunk->bytes));
		job->stored = buffer_span(&chunk->bytes);
		if (block_body_is_sound(scanner->stream, &job->header, job->stored)) {
			job->stored_in = TAKE(chunk);
			return NULL;
		}
	}
}
