#include "libutil/perf/sample.h"

#define HEAD_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |  \
	 PERF_SAMPLE_PERIOD)

/* Gives the field the next word if the attr has it. */
static uint8_t place(uint64_t present, uint8_t *size)
{
	if (!present)
		return 0;
	*size += WORD;
	return (uint8_t)(*size - WORD);
}

static uint8_t place_from_end(uint64_t present, uint8_t *size)
{
	place(present, size);
	return present ? *size : 0;
}

static void lay_out_head(struct sample_layout *layout)
{
	const uint64_t type = layout->sample_type;
	struct field_offsets *at = &layout->head;
	uint8_t *size = &layout->head_size;
	*size = RECORD_HEADER_SIZE;
	const uint8_t identifier = place(type & PERF_SAMPLE_IDENTIFIER, size);
	at->ip = place(type & PERF_SAMPLE_IP, size);
	at->tid = place(type & PERF_SAMPLE_TID, size);
	at->time = place(type & PERF_SAMPLE_TIME, size);
	at->addr = place(type & PERF_SAMPLE_ADDR, size);
	const uint8_t id = place(type & PERF_SAMPLE_ID, size);
	at->stream_id = place(type & PERF_SAMPLE_STREAM_ID, size);
	at->cpu = place(type & PERF_SAMPLE_CPU, size);
	at->period = place(type & PERF_SAMPLE_PERIOD, size);
	at->id = identifier ? identifier : id;
}

static void lay_out_trailer(struct sample_layout *layout)
{
	const uint64_t type = layout->sample_type;
	struct field_offsets *at = &layout->trailer;
	uint8_t *size = &layout->trailer_size;
	const uint8_t identifier = place_from_end(type & PERF_SAMPLE_IDENTIFIER, size);
	at->cpu = place_from_end(type & PERF_SAMPLE_CPU, size);
	at->stream_id = place_from_end(type & PERF_SAMPLE_STREAM_ID, size);
	const uint8_t id = place_from_end(type & PERF_SAMPLE_ID, size);
	at->time = place_from_end(type & PERF_SAMPLE_TIME, size);
	at->tid = place_from_end(type & PERF_SAMPLE_TID, size);
	at->id = identifier ? identifier : id;
}

void sample_layout_init(struct sample_layout *layout, const struct perf_event_attr *attr)
{
	*layout = (struct sample_layout){
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.branch_type = attr->branch_sample_type,
		.fixed_period = attr->sample_period,
		.user_register_count = (uint8_t)__builtin_popcountll(attr->sample_regs_user),
		.interrupt_register_count = (uint8_t)__builtin_popcountll(attr->sample_regs_intr),
		.has_tail = attr->sample_type & ~(uint64_t)HEAD_FIELDS,
	};
	lay_out_head(layout);
	if (attr->sample_id_all)
		lay_out_trailer(layout);
}

static size_t count_of(uint64_t format, uint64_t bits)
{
	return (size_t)__builtin_popcountll(format & bits);
}

static size_t read_time_words(uint64_t format)
{
	return count_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static size_t read_counter_words(uint64_t format)
{
	return 1 + count_of(format, PERF_FORMAT_ID | READ_FORMAT_LOST);
}

static struct span parse_read(struct cursor *c, uint64_t format)
{
	const size_t from = c->pos;
	const uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;
	cursor_array(c, read_time_words(format), WORD);
	cursor_array(c, count, read_counter_words(format) * WORD);
	return (struct span){ c->data + from, c->pos - from };
}

static struct span parse_branches(struct cursor *c, uint64_t branch_type)
{
	const uint64_t count = cursor_u64(c);
	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_skip(c, WORD);
	const struct span branches = cursor_array(c, count, 3 * WORD);
	if (branch_type & BRANCH_SAMPLE_COUNTERS)
		cursor_array(c, count, WORD);
	return branches;
}

static struct register_copy parse_registers(struct cursor *c, size_t count)
{
	const uint64_t abi = cursor_u64(c);
	return (struct register_copy){ abi, cursor_array(c, abi ? count : 0, WORD) };
}

static void parse_stack(struct cursor *c, struct sample_tail *out)
{
	out->stack_room = cursor_u64(c);
	out->stack = cursor_bytes(c, out->stack_room);
	const uint64_t used = out->stack_room ? cursor_u64(c) : 0;
	c->overrun |= used > out->stack.size;
	out->stack.size = c->overrun ? 0 : (size_t)used;
}

static uint64_t optional_word(struct cursor *c, uint64_t present)
{
	return present ? cursor_u64(c) : 0;
}

bool sample_parse_tail(const struct sample_layout *layout, struct span record, bool swapped,
		       struct sample_tail *out)
{
	const uint64_t type = layout->sample_type;
	struct cursor c = cursor_over(record, swapped);
	cursor_skip(&c, layout->head_size);
	*out = (struct sample_tail){ 0 };
	if (type & PERF_SAMPLE_READ)
		out->read = parse_read(&c, layout->read_format);
	out->callchain_from = c.pos;
	if (type & PERF_SAMPLE_CALLCHAIN)
		out->callchain = cursor_array(&c, cursor_u64(&c), WORD);
	out->callchain_to = c.pos;
	if (type & PERF_SAMPLE_RAW)
		out->raw = cursor_bytes(&c, cursor_u32(&c));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		out->branches = parse_branches(&c, layout->branch_type);
	out->user_registers_from = c.pos;
	if (type & PERF_SAMPLE_REGS_USER)
		out->user_registers = parse_registers(&c, layout->user_register_count);
	out->stack_from = c.pos;
	if (type & PERF_SAMPLE_STACK_USER)
		parse_stack(&c, out);
	out->stack_to = c.pos;
	out->weight = optional_word(&c, type & PERF_SAMPLE_WEIGHT_TYPE);
	out->data_src = optional_word(&c, type & PERF_SAMPLE_DATA_SRC);
	out->transaction = optional_word(&c, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		out->interrupt_registers = parse_registers(&c, layout->interrupt_register_count);
	out->phys_addr = optional_word(&c, type & PERF_SAMPLE_PHYS_ADDR);
	out->cgroup = optional_word(&c, type & PERF_SAMPLE_CGROUP);
	out->data_page_size = optional_word(&c, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	out->code_page_size = optional_word(&c, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		out->aux = cursor_bytes(&c, cursor_u64(&c));
	return !c.overrun;
}

static void put_word(struct buffer *out, uint64_t present, uint64_t value)
{
	if (present)
		buffer_put_u64(out, value);
}

static void put_pair(struct buffer *out, uint64_t present, uint32_t first, uint32_t second)
{
	if (present) {
		buffer_put_u32(out, first);
		buffer_put_u32(out, second);
	}
}

/* The run of fields that samples and trailers share; a trailer passes no ADDR in `type`. */
static void put_where(struct buffer *out, uint64_t type, const struct sample_id *where,
		      uint64_t addr)
{
	put_pair(out, type & PERF_SAMPLE_TID, where->pid, where->tid);
	put_word(out, type & PERF_SAMPLE_TIME, where->time);
	put_word(out, type & PERF_SAMPLE_ADDR, addr);
	put_word(out, type & PERF_SAMPLE_ID, where->id);
	put_word(out, type & PERF_SAMPLE_STREAM_ID, where->id);
	put_pair(out, type & PERF_SAMPLE_CPU, where->cpu, 0);
}

size_t sample_put_head(struct buffer *out, const struct sample_layout *layout, uint16_t misc,
		       const struct sample *sample)
{
	const uint64_t type = layout->sample_type;
	const size_t start = record_begin(out, PERF_RECORD_SAMPLE, misc);
	put_word(out, type & PERF_SAMPLE_IDENTIFIER, sample->where.id);
	put_word(out, type & PERF_SAMPLE_IP, sample->ip);
	put_where(out, type, &sample->where, sample->addr);
	put_word(out, type & PERF_SAMPLE_PERIOD, sample->period);
	return start;
}

bool sample_id_parse(const struct sample_layout *layout, struct span record, struct sample_id *out)
{
	if (record.size < RECORD_HEADER_SIZE + (size_t)layout->trailer_size)
		return false;
	const struct field_offsets *back = &layout->trailer;
	const size_t task = back->tid ? record.size - back->tid : 0;
	out->id = sample_word(record.data, back->id ? record.size - back->id : 0, 0);
	out->time = sample_word(record.data, back->time ? record.size - back->time : 0, 0);
	out->pid = sample_half(record.data, task, 0);
	out->tid = sample_half(record.data, task, 1);
	out->cpu = sample_half(record.data, back->cpu ? record.size - back->cpu : 0, 0);
	return true;
}

void sample_id_put(struct buffer *out, const struct sample_layout *layout,
		   const struct sample_id *where)
{
	if (!layout->trailer_size)
		return;
	put_where(out, layout->sample_type & ~(uint64_t)PERF_SAMPLE_ADDR, where, 0);
	put_word(out, layout->sample_type & PERF_SAMPLE_IDENTIFIER, where->id);
}

bool sample_read_value(uint64_t read_format, struct span read, size_t index, struct read_value *out)
{
	struct cursor c = cursor_over(read, false);
	const bool is_group = read_format & PERF_FORMAT_GROUP;
	const uint64_t first = cursor_u64(&c);
	*out = (struct read_value){ .value = first };
	out->time_enabled = optional_word(&c, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	out->time_running = optional_word(&c, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	if (is_group) {
		cursor_array(&c, index, read_counter_words(read_format) * WORD);
		out->value_offset = c.pos;
		out->value = cursor_u64(&c);
	}
	out->id = optional_word(&c, read_format & PERF_FORMAT_ID);
	out->lost = optional_word(&c, read_format & READ_FORMAT_LOST);
	return !c.overrun && index < (is_group ? first : 1);
}

bool sample_register(const struct register_copy *copy, uint64_t mask, unsigned number,
		     uint64_t *value)
{
	const uint64_t bit = UINT64_C(1) << number;
	const size_t index = count_of(mask, bit - 1);
	if (!(mask & bit) || index >= copy->values.size / WORD)
		return false;
	*value = span_u64(copy->values, index);
	return true;
}
