/*
 * The slow way to the feed, for inputs whose samples need rewriting. A sample whose user frames
 * come in a record of their own waits here; the two can lie in different rings, so either may come
 * first.
 */
#include "convert/input/perf/reader.h"

#define MAX_HELD_BYTES (64 * MIB)
#define FLUSH_SIZE (256 * KIB)
#define ENTRY_COST 128

/* All that shares one cookie. */
struct deferred {
	struct buffer samples;
	struct buffer frames;
	bool has_frames;
	uint64_t time; /* Of the frames, or else of the oldest sample. */
};

void perf_repair_init(struct perf_repair *repair)
{
	*repair = (struct perf_repair){ 0 };
	table_init(&repair->by_cookie, sizeof(struct deferred));
}

static void forget(struct perf_repair *repair, uint32_t index)
{
	struct deferred *deferred = table_value(&repair->by_cookie, index);
	repair->held_bytes -= ENTRY_COST + deferred->samples.size + deferred->frames.size;
	buffer_deinit(&deferred->samples);
	buffer_deinit(&deferred->frames);
	table_remove(&repair->by_cookie, *table_key(&repair->by_cookie, index));
}

void perf_repair_deinit(struct perf_repair *repair)
{
	while (repair->by_cookie.count)
		forget(repair, repair->by_cookie.count - 1);
	table_deinit(&repair->by_cookie);
	buffer_deinit(&repair->out);
}

static const struct event *parse_sample(const struct perf_reader *reader, struct span record,
					struct sample_tail *tail)
{
	const struct event *event = event_table_by_record(&reader->recorded, record);
	return event && sample_parse_tail(&event->layout, record, false, tail) ? event : NULL;
}

static struct error *feed_if_full(struct perf_reader *reader)
{
	struct buffer *out = &reader->repair.out;
	return out->size >= FLUSH_SIZE ? feed_built(reader->feed, out) : NULL;
}

static struct error *release_samples(struct perf_reader *reader, struct deferred *deferred)
{
	struct cursor run = cursor_over(buffer_span(&deferred->samples), false);
	for (struct span record; record_next(&run, &record);) {
		struct sample_tail tail;
		const struct event *event = parse_sample(reader, record, &tail);
		if (event)
			perf_sample_put(reader, event, record, &tail,
					buffer_span(&deferred->frames));
		else
			reader->recording->bad_records++;
		TRY(feed_if_full(reader));
	}
	reader->repair.held_bytes -= deferred->samples.size;
	buffer_deinit(&deferred->samples);
	return NULL;
}

static struct deferred *find_deferred(struct perf_repair *repair, uint64_t cookie)
{
	if (!table_find(&repair->by_cookie, key_number(cookie)))
		repair->held_bytes += ENTRY_COST;
	return table_ensure(&repair->by_cookie, key_number(cookie));
}

static void take_sample(struct perf_reader *reader, struct span record)
{
	struct perf_repair *repair = &reader->repair;
	struct sample_tail tail;
	const struct event *event = parse_sample(reader, record, &tail);
	if (!event) {
		reader->recording->bad_records++;
		return;
	}
	if (!perf_callchain_is_deferred(tail.callchain)) {
		perf_sample_put(reader, event, record, &tail, (struct span){ 0 });
		return;
	}
	struct deferred *deferred =
		find_deferred(repair, span_u64(tail.callchain, tail.callchain.size / WORD - 1));
	if (deferred->has_frames) {
		perf_sample_put(reader, event, record, &tail, buffer_span(&deferred->frames));
		return;
	}
	const uint64_t time = sample_word(record.data, event->layout.head.time, 0);
	deferred->time = deferred->samples.size ? MIN(deferred->time, time) : time;
	buffer_put_span(&deferred->samples, record);
	repair->held_bytes += record.size;
}

static struct error *take_frames(struct perf_reader *reader, struct span record)
{
	struct cursor c = record_body(record);
	const uint64_t cookie = cursor_u64(&c);
	const struct span frames = cursor_array(&c, cursor_u64(&c), WORD);
	const struct event *event = event_table_by_record(&reader->recorded, record);
	struct sample_id where;
	if (c.overrun || !event || !sample_id_parse(&event->layout, record, &where)) {
		reader->recording->bad_records++;
		return NULL;
	}
	struct deferred *deferred = find_deferred(&reader->repair, cookie);
	if (deferred->has_frames)
		return NULL;
	const size_t marker = frames.size && callchain_is_marker(span_u64(frames, 0)) ? WORD : 0;
	buffer_put(&deferred->frames, frames.data + marker, frames.size - marker);
	reader->repair.held_bytes += deferred->frames.size;
	deferred->has_frames = true;
	deferred->time = where.time;
	return release_samples(reader, deferred);
}

struct error *perf_repair_flush(struct perf_reader *reader)
{
	struct perf_repair *repair = &reader->repair;
	for (uint32_t i = 0; i < repair->by_cookie.count; i++)
		TRY(release_samples(reader, table_value(&repair->by_cookie, i)));
	while (repair->by_cookie.count)
		forget(repair, repair->by_cookie.count - 1);
	return feed_built(reader->feed, &repair->out);
}

struct error *perf_repair_records(struct perf_reader *reader, struct cursor *run)
{
	struct perf_repair *repair = &reader->repair;
	struct cursor ahead = *run;
	for (struct span record; record_next(&ahead, &record); *run = ahead) {
		const uint32_t type = record_header(record.data).type;
		if (type >= RECORD_FIRST_USER_TYPE)
			break;
		if (type == PERF_RECORD_SAMPLE)
			take_sample(reader, record);
		else if (type == RECORD_CALLCHAIN_DEFERRED)
			TRY(take_frames(reader, record));
		else
			buffer_put_span(&repair->out, record);
		repair->records_since_sweep++;
		TRY(repair->held_bytes > MAX_HELD_BYTES ? perf_repair_flush(reader) :
							  feed_if_full(reader));
	}
	return feed_built(reader->feed, &repair->out);
}

struct error *perf_repair_round(struct perf_reader *reader, uint64_t time)
{
	struct perf_repair *repair = &reader->repair;
	/* Leaving a round out only delays records, and keeps sweeping in step with the input. */
	if (repair->records_since_sweep < repair->by_cookie.count / 4)
		return NULL;
	repair->records_since_sweep = 0;
	uint64_t complete_before = time;
	for (uint32_t i = repair->by_cookie.count; i--;) {
		const struct deferred *deferred = table_value(&repair->by_cookie, i);
		if (!deferred->has_frames)
			complete_before = MIN(complete_before, deferred->time);
		else if (deferred->time < time)
			forget(repair, i);
	}
	return feed_round(reader->feed, complete_before);
}
