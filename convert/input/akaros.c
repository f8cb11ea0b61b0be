/*
 * The stream of Akaros's kprof. Its events show only in its samples, and the outputs need them
 * first, so it is read twice.
 */
#include <endian.h>
#include <inttypes.h>

#include "convert/input/input.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

#define MAX_FRAMING_SIZE 20 /* Two varints. */
#define MAX_PAYLOAD_SIZE (32 * MIB)
/* As many as fit a perf record. */
#define MAX_FRAMES 8000
#define FLUSH_SIZE (256 * KIB)

enum akaros_type { KERNEL_TRACE = 1, USER_TRACE, PID_MMAP, NEW_PROCESS };

struct trace {
	uint64_t info; /* Stands for the event. */
	struct sample_id where;
	struct cursor frames;
};

struct akaros_reader {
	struct source *source;
	struct feed *feed;
	struct table by_info; /* Only keys: an entry's index is its event's. */
	struct buffer out;
	uint64_t sound_records;
	uint64_t empty_traces;
};

typedef struct error *visitor(struct akaros_reader *reader, uint64_t type, struct cursor payload);

/* Stops at the end, or at the first record that is not complete. */
static struct error *visit_all(struct akaros_reader *reader, visitor *visit)
{
	struct source *source = reader->source;
	TRY(source_seek(source, 0));
	for (;;) {
		struct span bytes;
		TRY(source_peek(source, MAX_FRAMING_SIZE, &bytes));
		struct cursor c = cursor_over(bytes, false);
		const uint64_t type = cursor_varint(&c);
		const uint64_t size = cursor_varint(&c);
		if (c.overrun || !type || size > MAX_PAYLOAD_SIZE)
			return NULL;
		TRY(source_peek(source, c.pos + (size_t)size, &bytes));
		if (bytes.size < c.pos + size)
			return NULL;
		const struct span payload = { bytes.data + c.pos, (size_t)size };
		TRY(visit(reader, type, cursor_over(payload, BYTE_ORDER == BIG_ENDIAN)));
		source_consume(source, c.pos + payload.size);
	}
}

static bool parse_trace(struct cursor c, struct trace *trace)
{
	trace->info = cursor_u64(&c);
	trace->where = (struct sample_id){ .time = cursor_u64(&c) };
	/* Earlier kernels have no pid here. */
	trace->where.pid = c.size % WORD == sizeof(uint32_t) ? NO_TASK : cursor_u32(&c);
	trace->where.tid = trace->where.pid == NO_TASK ? 0 : trace->where.pid;
	trace->where.cpu = cursor_u16(&c);
	const uint16_t count = cursor_u16(&c);
	trace->frames = cursor_over(cursor_array(&c, count, WORD), c.swapped);
	return !c.overrun;
}

/* The stream tells neither what was counted nor how often, so the attr claims no known event. */
static struct error *add_event(struct akaros_reader *reader, uint64_t info)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_RAW,
		.size = MIN(sizeof(attr), ATTR_SIZE_WRITTEN),
		.config = info,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN,
		.mmap = !reader->by_info.count,
		.comm = !reader->by_info.count,
		.sample_id_all = 1,
	};
	struct event_table *events = &reader->feed->recording->events;
	struct event *event;
	TRY(event_table_add(events, &attr, &event));
	event->name = must_format("akaros-0x%" PRIx64, info);
	table_add(&reader->by_info, key_number(info));
	return event_table_add_id(events, event, event->index + 1);
}

static struct error *find_events(struct akaros_reader *reader, uint64_t type, struct cursor payload)
{
	struct trace trace;
	if (type == PID_MMAP || type == NEW_PROCESS)
		reader->sound_records++;
	if (type > USER_TRACE || !parse_trace(payload, &trace))
		return NULL;
	reader->sound_records++;
	const bool is_new = table_index(&reader->by_info, key_number(trace.info)) == TABLE_NONE;
	return is_new ? add_event(reader, trace.info) : NULL;
}

static const struct sample_layout *layout_of(const struct akaros_reader *reader)
{
	return &reader->feed->recording->events.list.items[0]->layout;
}

static bool put_trace(struct akaros_reader *reader, bool in_kernel, struct cursor payload)
{
	struct trace trace;
	if (!parse_trace(payload, &trace))
		return false;
	const size_t count = MIN(trace.frames.size / WORD, MAX_FRAMES);
	if (!count) {
		reader->empty_traces++;
		return true;
	}
	struct cursor leaf = trace.frames;
	struct sample sample = { .where = trace.where, .ip = cursor_u64(&leaf), .period = 1 };
	sample.where.id = (uint64_t)table_index(&reader->by_info, key_number(trace.info)) + 1;
	struct buffer *out = &reader->out;
	const size_t start = sample_put_head(
		out, layout_of(reader), in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		&sample);
	buffer_put_u64(out, count + 1);
	buffer_put_u64(out, in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
	for (size_t i = 0; i < count; i++)
		buffer_put_u64(out, cursor_u64(&trace.frames));
	record_finish(out, start);
	return true;
}

static bool put_mapping(struct akaros_reader *reader, struct cursor c)
{
	struct sample_id where = { .id = 1, .time = cursor_u64(&c) };
	struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER, .start = cursor_u64(&c) };
	mmap.length = cursor_u64(&c);
	mmap.offset = cursor_u64(&c);
	mmap.pid = mmap.tid = where.pid = where.tid = cursor_u32(&c);
	mmap.path = cursor_string(&c);
	if (!c.overrun)
		mmap_record_put(&reader->out, &mmap, layout_of(reader), &where);
	return !c.overrun;
}

/* It is not marked as an exec, since the program's mappings may have come before it. */
static bool put_process(struct akaros_reader *reader, struct cursor c)
{
	struct sample_id where = { .id = 1, .time = cursor_u64(&c) };
	where.pid = where.tid = cursor_u32(&c);
	const struct comm_record comm = { where.pid, where.tid, false,
					  basename(cursor_string(&c)) };
	if (!c.overrun)
		comm_record_put(&reader->out, &comm, layout_of(reader), &where);
	return !c.overrun;
}

static struct error *convert(struct akaros_reader *reader, uint64_t type, struct cursor payload)
{
	struct recording *recording = reader->feed->recording;
	if (type > NEW_PROCESS)
		recording->unknown_records++;
	else if (type == NEW_PROCESS)
		recording->bad_records += !put_process(reader, payload);
	else if (type == PID_MMAP)
		recording->bad_records += !put_mapping(reader, payload);
	else
		recording->bad_records += !put_trace(reader, type == KERNEL_TRACE, payload);
	return reader->out.size >= FLUSH_SIZE ? feed_built(reader->feed, &reader->out) : NULL;
}

/* The kernel runs where it was linked, so one mapping of everything, with no shift, is right. */
static void put_kernel(struct akaros_reader *reader)
{
	const struct mmap_record kernel = { .cpumode = PERF_RECORD_MISC_KERNEL,
					    .pid = NO_TASK,
					    .length = UINT64_MAX,
					    .path = KERNEL_NAME "_text" };
	mmap_record_put(&reader->out, &kernel, layout_of(reader), &(struct sample_id){ .id = 1 });
}

static void reader_deinit(struct akaros_reader *reader)
{
	table_deinit(&reader->by_info);
	buffer_deinit(&reader->out);
}

static struct error *read_akaros(struct source *source, struct feed *feed)
{
	CLEANUP(reader_deinit) struct akaros_reader reader = { .source = source, .feed = feed };
	table_init(&reader.by_info, 0);
	TRY(source_make_seekable(source));
	TRY(visit_all(&reader, find_events));
	if (!reader.sound_records)
		return error_advise(
			error_new("%s holds no Akaros record", source->name),
			"check that it is the right file, and that its start is intact");
	if (!reader.by_info.count)
		TRY(add_event(&reader, 0));
	feed->recording->host.arch = must_strdup("x86_64");

	put_kernel(&reader);
	TRY(visit_all(&reader, convert));
	if (source->offset < source->size)
		recording_damaged(feed->recording,
				  "it is incomplete or damaged: the last complete record ends at "
				  "byte %" PRIu64,
				  source->offset);
	if (reader.empty_traces)
		log_note("left out %s trace%s with no address",
			 text_count(reader.empty_traces).text, text_plural(reader.empty_traces));
	return feed_built(feed, &reader.out);
}

const struct input_format akaros_format = { "akaros", NULL, read_akaros, false };
