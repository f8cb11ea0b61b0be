/* The headers of perf.data, in its file form and its pipe form. */
#include <errno.h>

#include "convert/input/input.h"
#include "convert/input/perf/reader.h"
#include "libutil/os/log.h"
#include "libutil/range_map.h"
#include "libutil/text.h"

#define MAGIC_SIZE 8
#define OLD_MAGIC "PERFFILE"
#define OLD_HEADER_SIZE 72
#define EVENT_TYPE_SIZE 72
#define BITMAP_WORDS 4

struct file_header {
	uint64_t attr_size;
	struct section attrs, data, event_types;
	uint64_t features[BITMAP_WORDS];
};

static bool has_magic(struct span head)
{
	return head.size >= MAGIC_SIZE && (memcmp(head.data, "PERFILE2", MAGIC_SIZE) == 0 ||
					   memcmp(head.data, "2ELIFREP", MAGIC_SIZE) == 0 ||
					   memcmp(head.data, OLD_MAGIC, MAGIC_SIZE) == 0);
}

static bool is_swapped(struct span head)
{
	/* The old magic is the same in both orders; the header's size is small in only one. */
	if (memcmp(head.data, OLD_MAGIC, MAGIC_SIZE) == 0)
		return span_u64(head, 1) > UINT32_MAX;
	return span_u64(head, 0) != PERF_FILE_MAGIC;
}

static struct section read_section(struct cursor *c)
{
	const uint64_t offset = cursor_u64(c);
	return (struct section){ offset, cursor_u64(c) };
}

static bool has_feature(const struct file_header *header, unsigned number)
{
	return header->features[number / 64] >> number % 64 & 1;
}

static size_t feature_table_size(const struct file_header *header)
{
	size_t count = 0;
	for (size_t i = 0; i < BITMAP_WORDS; i++)
		count += (size_t)__builtin_popcountll(header->features[i]);
	return count * SECTION_SIZE;
}

/* The bitmap is made of the writer's longs, whose width only the place of the known bits tells. */
static void read_bitmap(struct cursor *c, struct file_header *header)
{
	struct cursor narrow = *c;
	for (size_t i = 0; i < BITMAP_WORDS; i++)
		header->features[i] = cursor_u64(c);
	const uint64_t low = cursor_u32(&narrow);
	const uint64_t high = cursor_u32(&narrow);
	const bool is_little_endian = header->features[0] == (high << 32 | low);
	const uint64_t hostname = UINT64_C(1) << FEATURE_HOSTNAME;
	if (is_little_endian || high & hostname || (high && !(low & hostname)))
		return;
	for (size_t i = 0; i < BITMAP_WORDS; i++)
		header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static struct error *read_file_header(struct perf_reader *reader, struct file_header *header)
{
	struct source *source = reader->stream.source;
	struct span bytes;
	TRY(source_peek(source, PERF_FILE_HEADER_SIZE, &bytes));
	struct cursor c = cursor_over(bytes, reader->stream.swapped);
	cursor_skip(&c, MAGIC_SIZE);
	const uint64_t size = cursor_u64(&c);
	*header = (struct file_header){ .attr_size = cursor_u64(&c) };
	header->attrs = read_section(&c);
	header->data = read_section(&c);
	header->event_types = read_section(&c);
	if (size >= PERF_FILE_HEADER_SIZE)
		read_bitmap(&c, header);
	if (c.overrun || size < OLD_HEADER_SIZE || header->data.offset < size ||
	    header->attr_size < PERF_ATTR_SIZE_VER0 || header->attr_size > MAX_ATTR_SIZE ||
	    header->attrs.size < header->attr_size || !section_lies_in(source, header->attrs))
		return record_stream_no_header(source);
	return NULL;
}

/* An entry is an attr and the section of its ids. Akaros leaves the latter out of attr_size. */
static struct error *find_entry_size(struct perf_reader *reader, const struct file_header *header,
				     size_t *size)
{
	CLEANUP(buffer_deinit) struct buffer start = { 0 };
	TRY(source_read_at(reader->stream.source, header->attrs.offset, sizeof(uint64_t), &start));
	struct cursor c = cursor_over(buffer_span(&start), reader->stream.swapped);
	cursor_skip(&c, offsetof(struct perf_event_attr, size));
	const uint32_t own_size = cursor_u32(&c);
	const bool lacks_section = (own_size ? own_size : PERF_ATTR_SIZE_VER0) == header->attr_size;
	*size = (size_t)header->attr_size + (lacks_section ? SECTION_SIZE : 0);
	return NULL;
}

static struct error *read_attrs(struct perf_reader *reader, const struct file_header *header)
{
	struct source *source = reader->stream.source;
	size_t entry_size = 0;
	TRY(find_entry_size(reader, header, &entry_size));
	CLEANUP(buffer_deinit) struct buffer entry = { 0 };
	CLEANUP(buffer_deinit) struct buffer ids = { 0 };
	uint64_t id_bytes = 0;
	for (uint64_t at = 0; at + entry_size <= header->attrs.size; at += entry_size) {
		TRY(source_read_at(source, header->attrs.offset + at, entry_size, &entry));
		struct cursor c = cursor_over(buffer_span(&entry), reader->stream.swapped);
		const struct span attr = cursor_bytes(&c, entry_size - SECTION_SIZE);
		const struct section id_section = read_section(&c);
		TRY(record_stream_read_ids(source, id_section, &id_bytes, &ids));
		TRY(perf_events_add(reader, attr, buffer_span(&ids)));
	}
	return NULL;
}

static struct error *read_event_types(struct perf_reader *reader, struct section section)
{
	CLEANUP(buffer_deinit) struct buffer types = { 0 };
	TRY(source_read_at(reader->stream.source, section.offset,
			   (size_t)MIN(section.size, (uint64_t)MAX_EVENTS * EVENT_TYPE_SIZE),
			   &types));
	struct cursor c = cursor_over(buffer_span(&types), false);
	while (cursor_left(&c) >= EVENT_TYPE_SIZE)
		perf_events_add_type(reader, cursor_over(cursor_bytes(&c, EVENT_TYPE_SIZE),
							 reader->stream.swapped));
	return NULL;
}

static struct error *read_features(struct perf_reader *reader, const struct file_header *header,
				   struct cursor table)
{
	struct source *source = reader->stream.source;
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	unsigned missing = 0;
	for (unsigned number = 0; number < BITMAP_WORDS * 64; number++) {
		if (!has_feature(header, number))
			continue;
		const struct section section = read_section(&table);
		if (table.overrun || !section_lies_in(source, section)) {
			missing++;
		} else if (number >= FEATURE_COUNT) {
			reader->recording->unknown_features += number > FEATURE_LAST_KNOWN;
		} else {
			TRY(perf_feature_check_size(section.size));
			TRY(source_read_at(source, section.offset, (size_t)section.size, &body));
			perf_feature_read(reader, number, buffer_span(&body));
		}
	}
	if (missing)
		recording_damaged(
			reader->recording,
			"its end is incomplete or damaged: %u header feature%s could not be read",
			missing, text_plural(missing));
	return NULL;
}

/* Sets where the records end, and reads the features that follow them, if they were written. */
static struct error *read_file_end(struct perf_reader *reader, const struct file_header *header)
{
	struct source *source = reader->stream.source;
	const struct section data = header->data;
	if (!section_lies_in(source, data)) {
		reader->stream.end = MIN(range_end(data.offset, data.size), STREAM_OPEN_ENDED - 1);
		return NULL;
	}
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	TRY(source_read_at(source, data.offset + data.size, feature_table_size(header), &bytes));
	const struct cursor table = cursor_over(buffer_span(&bytes), reader->stream.swapped);
	/* With a size of 0, a record in place of the table reads as an offset far past the end. */
	struct cursor first = table;
	const uint64_t first_body = cursor_u64(&first);
	if (!data.size && (first_body <= data.offset || first_body > source->size)) {
		recording_damaged(reader->recording,
				  "its recorder did not finish it, so it has no build ids or host");
		return NULL;
	}
	reader->stream.end = data.offset + data.size;
	return read_features(reader, header, table);
}

static struct error *start_file(struct perf_reader *reader)
{
	struct source *source = reader->stream.source;
	TRY(source_make_seekable(source));
	struct file_header header;
	TRY(read_file_header(reader, &header));
	reader->has_parts = has_feature(&header, FEATURE_DIR_FORMAT);
	reader->ignores_rounds = reader->has_parts;
	TRY(read_attrs(reader, &header));
	TRY(read_file_end(reader, &header));
	TRY(read_event_types(reader, header.event_types));
	return source_seek(source, header.data.offset);
}

static void inflater_reset(struct perf_inflater *inflater)
{
	ZSTD_freeDCtx(inflater->zstd);
	chunk_release(inflater->chunk);
	*inflater = (struct perf_inflater){ 0 };
}

/* perf record --threads leaves each ring's records in a file beside the one with the header. */
static struct error *read_parts(struct perf_reader *reader)
{
	const struct record_stream head = reader->stream;
	const char *name = head.source->name;
	for (unsigned number = 0;; number++) {
		CLEANUP(freep) char *path =
			must_format("%.*sdata.%u", (int)(basename(name) - name), name, number);
		CLEANUP(source_deinit) struct source part;
		CLEANUP(error_destroyp) struct error *err = source_open(&part, path);
		if (err && err->errnum == ENOENT && number)
			return NULL;
		if (err && err->errnum == ENOENT)
			return error_advise(
				error_new(
					"%s is only the header of what perf record --threads wrote",
					name),
				"name the directory that holds data, data.0 and the others");
		if (err)
			return TAKE(err);
		inflater_reset(&reader->inflater);
		reader->has_stopped = false;
		reader->stream.source = &part;
		reader->stream.end = STREAM_OPEN_ENDED;
		err = perf_records_read(reader);
		reader->stream = head;
		if (err)
			return TAKE(err);
	}
}

static void reader_deinit(struct perf_reader *reader)
{
	event_table_deinit(&reader->recorded);
	buffer_deinit(&reader->event_desc);
	buffer_deinit(&reader->group_desc);
	for (uint32_t i = 0; i < reader->tracepoint_names.count; i++)
		free(table_pointer_at(&reader->tracepoint_names, i));
	table_deinit(&reader->tracepoint_names);
	inflater_reset(&reader->inflater);
	perf_repair_deinit(&reader->repair);
}

static struct error *read_perf(struct source *source, struct feed *feed)
{
	struct span head;
	TRY(source_peek(source, PERF_PIPE_HEADER_SIZE, &head));
	if (head.size < PERF_PIPE_HEADER_SIZE)
		return record_stream_no_header(source);
	CLEANUP(reader_deinit) struct perf_reader reader = {
		.stream = { source, feed->recording, STREAM_OPEN_ENDED, is_swapped(head) },
		.recording = feed->recording,
		.feed = feed,
	};
	event_table_init(&reader.recorded);
	table_init(&reader.tracepoint_names, sizeof(char *));
	perf_repair_init(&reader.repair);

	struct cursor c = cursor_over(head, reader.stream.swapped);
	cursor_skip(&c, MAGIC_SIZE);
	if (cursor_u64(&c) == PERF_PIPE_HEADER_SIZE)
		source_consume(source, PERF_PIPE_HEADER_SIZE);
	else
		TRY(start_file(&reader));
	TRY(perf_records_read(&reader));
	if (reader.has_parts)
		TRY(read_parts(&reader));
	if (!reader.recorded.list.count)
		return record_stream_no_header(source);
	if (reader.trace_bytes)
		log_note("%s of hardware trace is left out; only perf decodes it",
			 text_size(reader.trace_bytes).text);
	return NULL;
}

const struct input_format perf_format = { "perf", has_magic, read_perf, false };
