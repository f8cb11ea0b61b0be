#include "record/packer.h"

#include "record/stream.h"

#define STRIDE ((size_t)64)
/* zstd does better than a step on less than this. */
#define MIN_REPEAT (4 * STRIDE)

void packer_deinit(struct packer *packer)
{
	buffer_deinit(&packer->steps);
	buffer_deinit(&packer->literal);
	for (size_t i = 0; i < PACKER_THREADS; i++)
		buffer_deinit(&packer->dumps[i].bytes);
}

static size_t expanded_size(const struct packer *packer)
{
	return packer->expanded + packer->literal.size;
}

static void put_step(struct packer *packer, size_t length, size_t distance)
{
	block_put_repeat(&packer->steps, buffer_span(&packer->literal), (uint32_t)length,
			 (uint32_t)distance);
	packer->expanded += packer->literal.size + length;
	packer->literal.size = 0;
}

/* The first place from `at` where the two differ, to the word. */
static size_t end_of_match(const uint8_t *a, const uint8_t *b, size_t at, size_t size)
{
	while (at + STRIDE <= size && memcmp(a + at, b + at, STRIDE) == 0)
		at += STRIDE;
	while (at + WORD <= size && memcmp(a + at, b + at, WORD) == 0)
		at += WORD;
	return at;
}

/* Appends `now`, of which `earlier` is an older copy that lies `distance` back. */
static void put_changes(struct packer *packer, struct span now, const uint8_t *earlier,
			size_t distance)
{
	size_t done = 0;
	for (size_t at = 0; at + MIN_REPEAT <= now.size; at += WORD) {
		const size_t from = at;
		at = end_of_match(now.data, earlier, from, now.size);
		if (at - from < MIN_REPEAT)
			continue;
		buffer_put(&packer->literal, now.data + done, from - done);
		put_step(packer, at - from, distance);
		done = at;
	}
	buffer_put(&packer->literal, now.data + done, now.size - done);
}

static void put_stack(struct packer *packer, const struct dump *dump)
{
	struct last_dump *last = &packer->dumps[dump->tid % PACKER_THREADS];
	const size_t offset = expanded_size(packer);
	const uint64_t from = MAX(dump->address, last->address);
	const uint64_t to = MIN(dump->address + dump->bytes.size, last->address + last->bytes.size);
	struct cursor bytes = cursor_over(dump->bytes, false);
	if (last->tid == dump->tid && from < to) {
		const size_t skipped = (size_t)(from - last->address);
		packer_put(packer, cursor_bytes(&bytes, from - dump->address));
		put_changes(packer, cursor_bytes(&bytes, to - from), last->bytes.data + skipped,
			    expanded_size(packer) - (last->offset + skipped));
	}
	packer_put(packer, cursor_rest(&bytes));
	last->tid = dump->tid;
	last->offset = (uint32_t)offset;
	last->address = dump->address;
	last->bytes.size = 0;
	buffer_put_span(&last->bytes, dump->bytes);
}

void packer_put_sample(struct packer *packer, struct span record, const struct dump *dump,
		       bool is_shed)
{
	struct buffer *out = &packer->literal;
	const size_t room = is_shed ? 0 : MAX(ALIGN_UP(dump->bytes.size, WORD), WORD);
	const size_t rest = record.size - dump->field_to;
	struct perf_event_header header = record_header(record.data);
	header.size = (uint16_t)(dump->field_from + WORD + (room ? room + WORD : 0) + rest);
	buffer_put(out, &header, sizeof(header));
	buffer_put(out, record.data + sizeof(header), dump->field_from - sizeof(header));
	buffer_put_u64(out, room);
	if (room) {
		put_stack(packer, dump);
		buffer_put_zeros(out, room - dump->bytes.size);
		buffer_put_u64(out, dump->bytes.size);
	}
	buffer_put(out, record.data + dump->field_to, rest);
}

void packer_put_around(struct packer *packer, struct span record, const struct dump *dump)
{
	struct cursor bytes = cursor_over(record, false);
	packer_put(packer, cursor_bytes(&bytes, (size_t)(dump->bytes.data - record.data)));
	put_stack(packer, dump);
	cursor_skip(&bytes, dump->bytes.size);
	packer_put(packer, cursor_rest(&bytes));
}

bool packer_is_full(const struct packer *packer)
{
	return body_is_full(packer->steps.size + packer->literal.size) ||
	       expanded_size(packer) > BLOCK_MAX_EXPANDED - RECORD_MAX_SIZE;
}

uint16_t packer_take(struct packer *packer, struct buffer *body)
{
	const bool has_steps = packer->steps.size;
	if (has_steps)
		put_step(packer, 0, 0);
	struct buffer *full = has_steps ? &packer->steps : &packer->literal;
	const struct buffer empty = *body;
	*body = *full;
	*full = empty;
	packer->expanded = 0;
	for (size_t i = 0; i < PACKER_THREADS; i++)
		packer->dumps[i].bytes.size = 0;
	return has_steps ? BLOCK_REPEATS : 0;
}
