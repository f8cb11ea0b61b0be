#include "record/output/stack_delta.h"

#include "record/output/stream.h"

#define STRIDE ((size_t)64)
/* zstd does better than a step on less than this. */
#define MIN_REPEAT (4 * STRIDE)
/* Of a block once it is expanded. A converter holds five or so at a time. */
#define FULL_SIZE (BLOCK_MAX_EXPANDED / 2)

void stack_delta_deinit(struct stack_delta *delta)
{
	buffer_deinit(&delta->steps);
	buffer_deinit(&delta->literal);
	for (size_t i = 0; i < DELTA_THREADS; i++)
		buffer_deinit(&delta->copies[i].bytes);
}

static size_t expanded_size(const struct stack_delta *delta)
{
	return delta->expanded + delta->literal.size;
}

static void put_step(struct stack_delta *delta, size_t length, size_t distance)
{
	block_put_repeat(&delta->steps, buffer_span(&delta->literal), (uint32_t)length,
			 (uint32_t)distance);
	delta->expanded += delta->literal.size + length;
	delta->literal.size = 0;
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
static void put_changes(struct stack_delta *delta, struct span now, const uint8_t *earlier,
			size_t distance)
{
	size_t done = 0;
	for (size_t at = 0; at + MIN_REPEAT <= now.size; at += WORD) {
		const size_t from = at;
		at = end_of_match(now.data, earlier, from, now.size);
		if (at - from < MIN_REPEAT)
			continue;
		buffer_put(&delta->literal, now.data + done, from - done);
		put_step(delta, at - from, distance);
		done = at;
	}
	buffer_put(&delta->literal, now.data + done, now.size - done);
}

static void put_stack(struct stack_delta *delta, const struct stack_copy *copy)
{
	struct last_copy *last = &delta->copies[copy->tid % DELTA_THREADS];
	const size_t offset = expanded_size(delta);
	const uint64_t from = MAX(copy->address, last->address);
	const uint64_t to = MIN(copy->address + copy->bytes.size, last->address + last->bytes.size);
	struct cursor bytes = cursor_over(copy->bytes, false);
	if (last->tid == copy->tid && from < to) {
		const size_t skipped = (size_t)(from - last->address);
		stack_delta_put(delta, cursor_bytes(&bytes, from - copy->address));
		put_changes(delta, cursor_bytes(&bytes, to - from), last->bytes.data + skipped,
			    expanded_size(delta) - (last->offset + skipped));
	}
	stack_delta_put(delta, cursor_rest(&bytes));
	last->tid = copy->tid;
	last->offset = (uint32_t)offset;
	last->address = copy->address;
	last->bytes.size = 0;
	buffer_put_span(&last->bytes, copy->bytes);
}

static size_t room_for(const struct stack_copy *copy, bool is_dropped)
{
	return is_dropped ? 0 : MAX(ALIGN_UP(copy->bytes.size, WORD), WORD);
}

size_t stack_delta_sample_size(struct span record, const struct stack_copy *copy, bool is_dropped)
{
	const size_t room = room_for(copy, is_dropped);
	return copy->field_from + WORD + (room ? room + WORD : 0) + record.size - copy->field_to;
}

void stack_delta_put_sample(struct stack_delta *delta, struct span record,
			    const struct stack_copy *copy, bool is_dropped)
{
	struct buffer *out = &delta->literal;
	const size_t room = room_for(copy, is_dropped);
	struct perf_event_header header = record_header(record.data);
	header.size = (uint16_t)stack_delta_sample_size(record, copy, is_dropped);
	buffer_put(out, &header, sizeof(header));
	buffer_put(out, record.data + sizeof(header), copy->field_from - sizeof(header));
	buffer_put_u64(out, room);
	if (room) {
		put_stack(delta, copy);
		buffer_put_zeros(out, room - copy->bytes.size);
		buffer_put_u64(out, copy->bytes.size);
	}
	buffer_put(out, record.data + copy->field_to, record.size - copy->field_to);
}

void stack_delta_put_around(struct stack_delta *delta, struct span record,
			    const struct stack_copy *copy)
{
	struct cursor bytes = cursor_over(record, false);
	stack_delta_put(delta, cursor_bytes(&bytes, (size_t)(copy->bytes.data - record.data)));
	put_stack(delta, copy);
	cursor_skip(&bytes, copy->bytes.size);
	stack_delta_put(delta, cursor_rest(&bytes));
}

bool stack_delta_is_full(const struct stack_delta *delta)
{
	return body_is_full(delta->steps.size + delta->literal.size) ||
	       expanded_size(delta) > FULL_SIZE - RECORD_MAX_SIZE;
}

uint16_t stack_delta_take(struct stack_delta *delta, struct buffer *body)
{
	const bool has_steps = delta->steps.size;
	if (has_steps)
		put_step(delta, 0, 0);
	struct buffer *full = has_steps ? &delta->steps : &delta->literal;
	const struct buffer empty = *body;
	*body = *full;
	*full = empty;
	delta->expanded = 0;
	for (size_t i = 0; i < DELTA_THREADS; i++)
		delta->copies[i].bytes.size = 0;
	return has_steps ? BLOCK_REPEATS : 0;
}
