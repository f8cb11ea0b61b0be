#include "convert/input/swap.h"

#include <endian.h>

#include "convert/input/feed.h"

/* The width of each field after the header; '*' is words up to the trailer. Text stays as it is. */
static const char *const record_fields[] = {
	[PERF_RECORD_MMAP] = "44888",
	[PERF_RECORD_LOST] = "88",
	[PERF_RECORD_COMM] = "44",
	[PERF_RECORD_EXIT] = "44448",
	[PERF_RECORD_THROTTLE] = "888",
	[PERF_RECORD_UNTHROTTLE] = "888",
	[PERF_RECORD_FORK] = "44448",
	[PERF_RECORD_READ] = "44*",
	[PERF_RECORD_MMAP2] = "44888448844",
	[PERF_RECORD_AUX] = "888",
	[PERF_RECORD_ITRACE_START] = "44",
	[PERF_RECORD_LOST_SAMPLES] = "8",
	[PERF_RECORD_SWITCH_CPU_WIDE] = "44",
	[PERF_RECORD_NAMESPACES] = "44*",
	[PERF_RECORD_KSYMBOL] = "8422",
	[PERF_RECORD_BPF_EVENT] = "224",
	[PERF_RECORD_CGROUP] = "8",
	[PERF_RECORD_TEXT_POKE] = "822",
	[RECORD_LAST_PERF_6_1_KNOWS] = "8",
	[RECORD_CALLCHAIN_DEFERRED] = "*",
};
#define HEADER_FIELDS "422"
#define MMAP2_BUILD_ID_FIELDS "4488811111111111111111111111144"
#define ATTR_FIELDS "4488888448888448422448"
#define ATTR_FLAGS 40
#define ATTR_FLAGS_KNOWN 38
#define ATTR_RESERVED_U16 110
#define ATTR_RESERVED_U32 116

/* The widths of the bit fields in a word; single bits follow. */
static const uint8_t attr_flag_bits[] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0 };
static const uint8_t branch_flag_bits[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31, 0 };

static void reverse(uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		const uint8_t byte = data[i];
		data[i] = data[size - 1 - i];
		data[size - 1 - i] = byte;
	}
}

static void swap_words(uint8_t *data, size_t from, size_t to)
{
	for (; from + WORD <= to; from += WORD) {
		const uint64_t word =
			__builtin_bswap64(span_u64((struct span){ data + from, WORD }, 0));
		memcpy(data + from, &word, WORD);
	}
}

/* Stops at the first field that does not end by `to`. */
static void swap_fields(uint8_t *data, size_t from, size_t to, const char *fields)
{
	for (; *fields && *fields != '*'; fields++) {
		const size_t width = (size_t)(*fields - '0');
		if (from + width > to)
			return;
		reverse(data + from, width);
		from += width;
	}
	if (*fields)
		swap_words(data, from, to);
}

/* Compilers fill a word with bit fields from opposite ends in the two byte orders. */
static void mirror_bit_fields(uint8_t *data, const uint8_t *widths)
{
	const uint64_t word = span_u64((struct span){ data, WORD }, 0);
	uint64_t mirrored = 0;
	for (unsigned low = 0, width; low < 64; low += width) {
		width = *widths ? *widths++ : 1;
		const unsigned high = 64 - low - width;
		const unsigned from = BYTE_ORDER == LITTLE_ENDIAN ? high : low;
		const unsigned to = low + high - from;
		mirrored |= (word >> from & ((UINT64_C(1) << width) - 1)) << to;
	}
	memcpy(data, &mirrored, WORD);
}

void swap_read_attr(struct span bytes, bool swapped, struct perf_event_attr *attr)
{
	uint8_t known[ATTR_SIZE_WRITTEN] = { 0 };
	memcpy(known, bytes.data, MIN(bytes.size, sizeof(known)));
	if (swapped) {
		swap_fields(known, 0, sizeof(known), ATTR_FIELDS);
		mirror_bit_fields(known + ATTR_FLAGS, attr_flag_bits);
	}
	memset(attr, 0, sizeof(*attr));
	memcpy(attr, known, MIN(sizeof(*attr), sizeof(known)));
	attr->size = MIN(sizeof(*attr), sizeof(known));
}

void swap_forget_new_flags(struct perf_event_attr *attr)
{
	/* By place, as the names of these fields change with the kernel's headers. */
	uint8_t *bytes = (uint8_t *)attr;
	const unsigned unknown = 64 - ATTR_FLAGS_KNOWN;
	const uint64_t flags =
		span_u64((struct span){ bytes + ATTR_FLAGS, WORD }, 0) &
		(BYTE_ORDER == LITTLE_ENDIAN ? UINT64_MAX >> unknown : UINT64_MAX << unknown);
	memcpy(bytes + ATTR_FLAGS, &flags, WORD);
	memset(bytes + ATTR_RESERVED_U16, 0, sizeof(uint16_t));
	memset(bytes + ATTR_RESERVED_U32, 0, sizeof(uint32_t));
}

/* Two u32 that were swapped as one word have changed places. */
static void restore_pair(uint8_t *pair)
{
	reverse(pair, WORD);
	swap_fields(pair, 0, WORD, "44");
}

static void swap_sample_tail(const struct sample_layout *layout, uint8_t *record, size_t size)
{
	struct sample_tail tail;
	if (!sample_parse_tail(layout, (struct span){ record, size }, true, &tail))
		return;
	size_t after_raw = tail.callchain_to;
	swap_words(record, layout->head_size, after_raw);
	if (layout->sample_type & PERF_SAMPLE_RAW) {
		reverse(record + after_raw, sizeof(uint32_t));
		after_raw += sizeof(uint32_t) + tail.raw.size;
	}
	swap_words(record, after_raw, MIN(tail.stack_from + WORD, tail.stack_to));
	for (size_t at = 2 * WORD; at < tail.branches.size; at += 3 * WORD)
		mirror_bit_fields(record + (tail.branches.data - record) + at, branch_flag_bits);
	swap_words(record, tail.stack_to - (tail.stack_room ? WORD : 0),
		   tail.aux.size ? (size_t)(tail.aux.data - record) : size);
}

static void swap_sample(const struct sample_layout *layout, uint8_t *record, size_t size)
{
	if (size < layout->head_size)
		return;
	swap_words(record, RECORD_HEADER_SIZE, layout->head_size);
	if (layout->head.tid)
		restore_pair(record + layout->head.tid);
	if (layout->head.cpu)
		restore_pair(record + layout->head.cpu);
	if (layout->has_tail)
		swap_sample_tail(layout, record, size);
}

static void swap_other(const struct sample_layout *layout, uint8_t *record, size_t size)
{
	if (size < RECORD_HEADER_SIZE + (size_t)layout->trailer_size)
		return;
	const size_t body_end = size - layout->trailer_size;
	swap_words(record, body_end, size);
	if (layout->trailer.tid)
		restore_pair(record + size - layout->trailer.tid);
	if (layout->trailer.cpu)
		restore_pair(record + size - layout->trailer.cpu);

	const struct perf_event_header header = record_header(record);
	const char *fields =
		header.type < ARRAY_SIZE(record_fields) ? record_fields[header.type] : NULL;
	if (header.type == PERF_RECORD_MMAP2 && header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		fields = MMAP2_BUILD_ID_FIELDS;
	if (fields)
		swap_fields(record, RECORD_HEADER_SIZE, body_end, fields);
}

/* As event_table_by_record(), for a record of which only the header is swapped yet. */
static const struct event *find_event(const struct event_table *events, struct span record)
{
	const struct event *first = event_table_by_id(events, 0);
	if (!first)
		return NULL;
	const bool is_sample = record_header(record.data).type == PERF_RECORD_SAMPLE;
	const struct sample_layout *layout = &first->layout;
	if (!(is_sample ? layout->head.id : layout->trailer.id))
		return first;
	struct cursor c = cursor_over(record, true);
	cursor_seek(&c, is_sample ? layout->head.id : record.size - layout->trailer.id);
	const struct event *event = event_table_by_id(events, cursor_u64(&c));
	/* Even a sample of no event is swapped, so that its id cannot turn into a known one. */
	return event ? event : first;
}

static void swap_body(const struct event_table *events, uint8_t *record, size_t size)
{
	const struct perf_event_header header = record_header(record);
	if (header.type >= NOTE_FIRST) {
		swap_words(record, RECORD_HEADER_SIZE,
			   MIN(size, RECORD_HEADER_SIZE + header.misc * WORD));
		return;
	}
	const struct event *event = find_event(events, (struct span){ record, size });
	if (event && header.type == PERF_RECORD_SAMPLE)
		swap_sample(&event->layout, record, size);
	else if (event)
		swap_other(&event->layout, record, size);
}

struct perf_event_header swap_read_header(struct span bytes, bool swapped)
{
	struct cursor c = cursor_over(bytes, swapped);
	struct perf_event_header header;
	header.type = cursor_u32(&c);
	header.misc = cursor_u16(&c);
	header.size = cursor_u16(&c);
	return header;
}

static size_t swap_run(const struct event_table *events, bool has_notes, uint8_t *data, size_t size)
{
	size_t done = 0;
	while (done < size) {
		uint8_t *record = data + done;
		const struct perf_event_header header =
			swap_read_header((struct span){ record, size - done }, true);
		if (header.size < RECORD_HEADER_SIZE || header.size > size - done ||
		    !record_is_fed(header.type, has_notes))
			break;
		swap_fields(record, 0, RECORD_HEADER_SIZE, HEADER_FIELDS);
		swap_body(events, record, header.size);
		done += header.size;
	}
	return done;
}

size_t swap_records(const struct event_table *events, uint8_t *data, size_t size)
{
	return swap_run(events, true, data, size);
}

size_t swap_kernel_records(const struct event_table *events, uint8_t *data, size_t size)
{
	return swap_run(events, false, data, size);
}
