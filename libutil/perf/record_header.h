/*
 * record_header: what all records have in common, in this machine's byte order.
 */
#ifndef LIBUTIL_PERF_RECORD_HEADER_H
#define LIBUTIL_PERF_RECORD_HEADER_H

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/perf/abi.h"

#define RECORD_HEADER_SIZE 8

/* `record` holds at least a header. */
static inline struct perf_event_header record_header(const uint8_t *record)
{
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	return header;
}

/* PERF_RECORD_MISC_USER, _KERNEL, ... */
static inline uint16_t record_cpumode(const uint8_t *record)
{
	return record_header(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool cpumode_is_guest(uint16_t cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;
}

/* Takes the next whole record off a run of them; false at the end, or if none is whole. */
static inline bool record_next(struct cursor *run, struct span *record)
{
	if (cursor_left(run) < RECORD_HEADER_SIZE)
		return false;
	const size_t size = record_header(run->data + run->pos).size;
	if (size < RECORD_HEADER_SIZE || size > cursor_left(run))
		return false;
	*record = (struct span){ run->data + run->pos, size };
	run->pos += size;
	return true;
}

/* A cursor just past the header. */
static inline struct cursor record_body(struct span record)
{
	struct cursor c = cursor_over(record, false);
	cursor_skip(&c, RECORD_HEADER_SIZE);
	return c;
}

/* Returns the record's offset, for record_finish(), which pads it to 8 bytes and sets its size. */
size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc);
void record_finish(struct buffer *out, size_t start);
/* The same without padding, for a record that came unpadded and might not fit with it. */
void record_set_size(struct buffer *out, size_t start);
void record_pad(struct buffer *out, size_t start);

/* Many kernels leave this flag set in a mapping record if another profiler asked for build ids. */
static inline void record_drop_build_id_flag(uint8_t *record)
{
	struct perf_event_header header = record_header(record);
	if (header.type != PERF_RECORD_MMAP2)
		return;
	header.misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	memcpy(record, &header, sizeof(header));
}

#endif
