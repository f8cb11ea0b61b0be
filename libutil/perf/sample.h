/*
 * sample: the one parser of PERF_RECORD_SAMPLE and of the sample_id trailer of other records.
 * Offsets are worked out once for each attr. Spans point into the record.
 */
#ifndef LIBUTIL_PERF_SAMPLE_H
#define LIBUTIL_PERF_SAMPLE_H

#include "libutil/perf/record_header.h"

#define NO_TASK UINT32_MAX
#define NO_CPU UINT32_MAX

/* Byte offsets from the start of a sample, or back from the end of another record; 0 is absent. */
struct field_offsets {
	uint8_t id, ip, tid, time, addr, stream_id, cpu, period;
};

struct sample_layout {
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_type;
	uint64_t fixed_period;
	struct field_offsets head;
	struct field_offsets trailer;
	uint8_t head_size; /* With the record's header. */
	uint8_t trailer_size;
	uint8_t user_register_count;
	uint8_t interrupt_register_count;
	bool has_tail;
};

/* Where and when: what samples and trailers have in common. */
struct sample_id {
	uint64_t id;
	uint64_t time;
	uint32_t pid; /* These two are NO_TASK if not recorded. */
	uint32_t tid;
	uint32_t cpu; /* Or NO_CPU. */
};

/* The fields at fixed offsets. */
struct sample {
	struct sample_id where;
	uint64_t ip;
	uint64_t addr;
	uint64_t period;
};

struct register_copy {
	uint64_t abi;	    /* PERF_SAMPLE_REGS_ABI_* */
	struct span values; /* A u64 for each bit of the attr's mask. */
};

/* The fields after those; absent ones are zero. */
struct sample_tail {
	struct span read;      /* See sample_read_value(). */
	struct span callchain; /* u64 entries, without their count. */
	struct span raw;
	struct span branches; /* Three u64 each: from, to, flags. */
	struct register_copy user_registers;
	struct register_copy interrupt_registers;
	struct span stack;   /* The valid part of the copy. */
	uint64_t stack_room; /* The size of the whole copy field. */
	struct span aux;
	uint64_t weight, data_src, transaction, phys_addr, cgroup, data_page_size, code_page_size;
	/* Offsets in the record, for rewriting it. An absent field has a place of no size. */
	size_t callchain_from, callchain_to, user_registers_from, stack_from, stack_to;
};

void sample_layout_init(struct sample_layout *layout, const struct perf_event_attr *attr);

static inline uint64_t sample_word(const uint8_t *record, size_t offset, uint64_t absent)
{
	return offset ? span_u64((struct span){ record + offset, sizeof(uint64_t) }, 0) : absent;
}

static inline uint32_t sample_half(const uint8_t *record, size_t offset, size_t which)
{
	uint32_t value = UINT32_MAX;
	if (offset)
		memcpy(&value, record + offset + which * sizeof(value), sizeof(value));
	return value;
}

/* False if the record is too short for its attr. */
static inline bool sample_parse(const struct sample_layout *layout, struct span record,
				struct sample *out)
{
	if (record.size < layout->head_size)
		return false;
	const struct field_offsets *at = &layout->head;
	out->where.id = sample_word(record.data, at->id, 0);
	out->where.time = sample_word(record.data, at->time, 0);
	out->where.pid = sample_half(record.data, at->tid, 0);
	out->where.tid = sample_half(record.data, at->tid, 1);
	out->where.cpu = sample_half(record.data, at->cpu, 0);
	out->ip = sample_word(record.data, at->ip, 0);
	out->addr = sample_word(record.data, at->addr, 0);
	out->period = sample_word(record.data, at->period, layout->fixed_period);
	return true;
}

/* With `swapped`, scalars come out native, but spans still hold the record's own bytes. */
bool sample_parse_tail(const struct sample_layout *layout, struct span record, bool swapped,
		       struct sample_tail *out);

/* Starts a sample record with its header and fixed fields; record_finish() ends it. */
size_t sample_put_head(struct buffer *out, const struct sample_layout *layout, uint16_t misc,
		       const struct sample *sample);

/* For a kernel record other than a sample. Without a trailer, all is absent. */
bool sample_id_parse(const struct sample_layout *layout, struct span record, struct sample_id *out);
void sample_id_put(struct buffer *out, const struct sample_layout *layout,
		   const struct sample_id *where);

struct read_value {
	uint64_t value;
	uint64_t id;
	uint64_t lost;
	uint64_t time_enabled;
	uint64_t time_running;
	size_t value_offset; /* In `read`. */
};

/* One counter of a read_format block, from a sample or from read(); false past the last. */
bool sample_read_value(uint64_t read_format, struct span read, size_t index,
		       struct read_value *out);

/* The register with perf's number `number`; false if the copy lacks it. */
bool sample_register(const struct register_copy *copy, uint64_t mask, unsigned number,
		     uint64_t *value);

static inline bool callchain_is_marker(uint64_t entry)
{
	return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

#endif
