/*
 * writer: what the parts of the Firefox Profiler's file share. A table there is an object with a
 * list for each column. All that puts a member also puts the comma after it, but for end_table().
 */
#ifndef CONVERT_OUTPUT_FIREFOX_WRITER_H
#define CONVERT_OUTPUT_FIREFOX_WRITER_H

#include <inttypes.h>

#include "convert/output/gzip.h"
#include "convert/output/output.h"
#include "convert/report/frame_tree.h"

#define WAIT_NAME "Blocked"

enum category { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL, CATEGORY_JIT, CATEGORY_WAIT };

struct firefox {
	const struct results *results;
	const struct timeline *timeline;
	struct outbuf *outbuf;
	struct buffer *out; /* `plain` if it is to be gzipped, else the outbuf's. */
	struct buffer plain;
	z_stream gzip;
	struct frame_tree frames;
	uint32_t *leaves;	/* By series. */
	struct table libraries; /* Pointers to binaries. */
	struct table symbols;	/* The functions that others were inlined into, as keys. */
	bool *weighs_periods;	/* By event: its samples are not all worth the same. */
};

/* tables.c: the libraries, strings, functions, frames and stacks that all threads share. */
void firefox_put_tables(struct firefox *firefox);
/* The index of WAIT_NAME among the strings. A function's name has the function's index. */
uint32_t firefox_wait_string(const struct firefox *firefox);

/* threads.c */
void firefox_put_threads(struct firefox *firefox);

/* Writes `"key":[...],` with `put` run for each `i` below `count`. */
#define COLUMN(firefox, key, count, put)                          \
	do {                                                      \
		buffer_put_text((firefox)->out, "\"" key "\":["); \
		for (uint32_t i = 0; i < (count); i++) {          \
			start_item(firefox, i);                   \
			put;                                      \
		}                                                 \
		buffer_put_text((firefox)->out, "],");            \
	} while (0)

static inline void drain(struct firefox *firefox)
{
	if (firefox->plain.size >= OUTBUF_BLOCK)
		gzip_put(&firefox->gzip, &firefox->plain, &firefox->outbuf->bytes);
	outbuf_drain(firefox->outbuf);
}

static inline void start_item(struct firefox *firefox, uint32_t index)
{
	drain(firefox);
	if (index)
		buffer_put_u8(firefox->out, ',');
}

static inline void put_same(struct firefox *firefox, const char *key, size_t count,
			    const char *value)
{
	buffer_printf(firefox->out, "\"%s\":[", key);
	for (uint32_t i = 0; i < count; i++) {
		start_item(firefox, i);
		buffer_put_text(firefox->out, value);
	}
	buffer_put_text(firefox->out, "],");
}

static inline void end_table(struct firefox *firefox, size_t count)
{
	buffer_printf(firefox->out, "\"length\":%zu}", count);
}

static inline void put_index(struct buffer *out, uint32_t index, const char *none)
{
	if (index == TABLE_NONE)
		buffer_put_text(out, none);
	else
		buffer_printf(out, "%" PRIu32, index);
}

static inline void put_ms(struct buffer *out, uint64_t ns)
{
	buffer_printf(out, "%" PRIu64 ".%06" PRIu64, ns / NS_PER_MS, ns % NS_PER_MS);
}

static inline void put_text(struct buffer *out, const char *key, const char *text)
{
	if (!text)
		return;
	buffer_printf(out, "\"%s\":", key);
	text_put_json(out, text);
	buffer_put_u8(out, ',');
}

/* The profiler has no root, so its ids are one less than ours, and our root is its null. */
static inline void put_stack(struct buffer *out, uint32_t frame)
{
	put_index(out, frame - 1, "null");
}

#endif
