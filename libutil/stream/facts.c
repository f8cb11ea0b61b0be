#include "libutil/stream/facts.h"

#include <endian.h>

#define EVENT_IS_OFF_CPU 1

void event_fact_put(struct buffer *body, const struct event *event, size_t first_id,
		    size_t id_count)
{
	struct perf_event_attr attr = event->attr;
	attr.size = ATTR_SIZE_WRITTEN;
	buffer_put_u32(body, event->index);
	buffer_put_u32(body, event->leader);
	buffer_put_u32(body, event->is_off_cpu ? EVENT_IS_OFF_CPU : 0);
	buffer_put_string(body, event->name);
	buffer_put_u32(body, attr.size);
	buffer_put(body, &attr, attr.size);
	buffer_put_u32(body, (uint32_t)id_count);
	for (size_t i = 0; i < id_count; i++)
		buffer_put_u64(body, event->ids.items[first_id + i]);
}

bool event_fact_parse(struct cursor *body, struct event_fact *out)
{
	out->index = cursor_u32(body);
	out->leader = cursor_u32(body);
	out->is_off_cpu = cursor_u32(body) & EVENT_IS_OFF_CPU;
	out->name = cursor_string(body);
	out->attr = cursor_bytes(body, cursor_u32(body));
	out->ids = cursor_array(body, cursor_u32(body), sizeof(uint64_t));
	return !body->overrun;
}

void totals_fact_put(struct buffer *body, uint32_t event_index, const struct event_totals *totals)
{
	buffer_put_u32(body, event_index);
	buffer_put_u64(body, totals->lost);
	buffer_put_u64(body, totals->dropped_samples);
	buffer_put_u64(body, totals->dropped_stacks);
	buffer_put_u64(body, totals->time_enabled);
	buffer_put_u64(body, totals->time_running);
}

bool totals_fact_parse(struct cursor *body, uint32_t *event_index, struct event_totals *out)
{
	*event_index = cursor_u32(body);
	out->lost = cursor_u64(body);
	out->dropped_samples = cursor_u64(body);
	out->dropped_stacks = cursor_u64(body);
	out->time_enabled = cursor_u64(body);
	out->time_running = cursor_u64(body);
	return !body->overrun;
}

void round_fact_put(struct buffer *body, const struct round_fact *round)
{
	buffer_put_u64(body, round->complete_before);
	buffer_put_u64(body, round->now);
}

bool round_fact_parse(struct cursor *body, struct round_fact *out)
{
	out->complete_before = cursor_u64(body);
	out->now = cursor_u64(body);
	return !body->overrun;
}

void end_fact_put(struct buffer *body, const struct end_fact *end)
{
	buffer_put_u64(body, end->time);
	buffer_put_u32(body, end->command_ended);
	buffer_put_u32(body, end->wait_status);
	buffer_put_u64(body, end->user_ns);
	buffer_put_u64(body, end->system_ns);
}

bool end_fact_parse(struct cursor *body, struct end_fact *out)
{
	out->time = cursor_u64(body);
	out->command_ended = cursor_u32(body);
	out->wait_status = cursor_u32(body);
	out->user_ns = cursor_u64(body);
	out->system_ns = cursor_u64(body);
	return !body->overrun;
}

static void put_key(struct buffer *body, struct key key)
{
	buffer_put_u64(body, key.high);
	buffer_put_u64(body, key.low);
}

static struct key parse_key(struct cursor *body)
{
	const uint64_t high = cursor_u64(body);
	return key_pair(high, cursor_u64(body));
}

void identity_fact_put(struct buffer *body, const struct identity_fact *identity)
{
	put_key(body, identity->file);
	buffer_put_u64(body, identity->size);
	buffer_put_u64(body, identity->mtime_ns);
	buffer_put_u8(body, identity->build_id.size);
	buffer_put(body, identity->build_id.bytes, identity->build_id.size);
}

bool identity_fact_parse(struct cursor *body, struct identity_fact *out)
{
	out->file = parse_key(body);
	out->size = cursor_u64(body);
	out->mtime_ns = cursor_u64(body);
	out->build_id = build_id_from_bytes(cursor_bytes(body, cursor_u8(body)));
	return !body->overrun;
}

struct build_id identity_cache_id(const struct identity_fact *identity)
{
	if (identity->build_id.size)
		return identity->build_id;
	const uint64_t words[] = { htole64(identity->file.high), htole64(identity->file.low) };
	return build_id_from_bytes((struct span){ (const uint8_t *)words, sizeof(words) });
}

struct key fingerprint_key(struct key file)
{
	return key_pair(~file.high, file.low);
}

struct identity_fact fingerprint_as_fact(const struct fingerprint *fingerprint, struct key file)
{
	return (struct identity_fact){ .file = fingerprint_key(file),
				       .build_id = fingerprint_as_id(fingerprint),
				       .size = fingerprint->size };
}

struct fingerprint fingerprint_from_fact(const struct identity_fact *fact)
{
	if (!fact)
		return (struct fingerprint){ 0 };
	uint64_t words[2];
	memcpy(words, fact->build_id.bytes, sizeof(words));
	return (struct fingerprint){ fact->size, le64toh(words[0]), le64toh(words[1]) };
}

void file_fact_put(struct buffer *body, const struct file_fact *piece)
{
	put_key(body, piece->file);
	buffer_put_u64(body, piece->size);
	buffer_put_u64(body, piece->offset);
	buffer_put_span(body, piece->bytes);
}

bool file_fact_parse(struct cursor *body, struct file_fact *out)
{
	out->file = parse_key(body);
	out->size = cursor_u64(body);
	out->offset = cursor_u64(body);
	out->bytes = cursor_rest(body);
	return !body->overrun;
}

void symbol_fact_put(struct buffer *body, const struct symbol *symbol)
{
	buffer_put_u64(body, symbol->start);
	buffer_put_u32(body, symbol->size);
	buffer_put_string(body, symbol->name);
}

bool symbol_fact_parse(struct cursor *body, struct symbol *out)
{
	*out = (struct symbol){ .start = cursor_u64(body) };
	out->size = cursor_u32(body);
	out->name = cursor_string(body);
	return !body->overrun;
}

void forgotten_fact_put(struct buffer *body, const struct forgotten_fact *fact)
{
	buffer_put_u64(body, fact->time);
	buffer_put_u64(body, fact->file.high);
	buffer_put_u64(body, fact->file.low);
}

bool forgotten_fact_parse(struct cursor *body, struct forgotten_fact *out)
{
	out->time = cursor_u64(body);
	out->file.high = cursor_u64(body);
	out->file.low = cursor_u64(body);
	return !body->overrun;
}
