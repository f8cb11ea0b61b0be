#include "convert/input/feed.h"

#include "libutil/perf/attr_name.h"

#define BATCH_RECORDS 1024
#define LOOK_AHEAD 32

void feed_name_events(struct feed *feed)
{
	const struct event_table *events = &feed->recording->events;
	for (; feed->named_events < events->list.count; feed->named_events++) {
		struct event *event = events->list.items[feed->named_events];
		if (!event->name)
			event->name = attr_name(&event->attr);
	}
}

/* For what is not a sample. */
static bool describe_other(const struct feed *feed, struct span bytes, struct record *record)
{
	const struct event_table *events = &feed->recording->events;
	if (record->type >= NOTE_FIRST) {
		struct note_record note;
		const bool whole = note_record_parse(bytes, &note);
		record->time = note.time;
		return whole && events->list.count;
	}
	/* A mapping is worth keeping even if its trailer names no event. */
	const struct event *event = event_table_by_record(events, bytes);
	if (!event)
		event = event_table_by_id(events, 0);
	struct sample_id where;
	if (!event || !sample_id_parse(&event->layout, bytes, &where))
		return false;
	record->event = event->index;
	record->time = where.time;
	return true;
}

static bool describe(const struct feed *feed, struct span bytes, uint32_t type,
		     struct record *record)
{
	*record = (struct record){ bytes.data, 0, 0, (uint16_t)type, (uint16_t)bytes.size };
	if (type != PERF_RECORD_SAMPLE)
		return describe_other(feed, bytes, record);
	const struct event *event = event_table_by_record(&feed->recording->events, bytes);
	if (!event || bytes.size < event->layout.head_size)
		return false;
	record->event = event->index;
	record->time = sample_word(bytes.data, event->layout.head.time, 0);
	return true;
}

/*
 * While another profiler asks for build ids, many kernels set their flag on an inode too. But perf
 * and kprof also write true ones unasked, so it goes only if the fields fit what the kernel has.
 */
static void check_build_id_flag(struct chunk *chunk, struct span record)
{
	struct cursor c = record_body(record);
	cursor_skip(&c, 4 * WORD);
	const uint32_t major = cursor_u32(&c), minor = cursor_u32(&c);
	const uint64_t inode = cursor_u64(&c), generation = cursor_u64(&c);
	if (record_header(record.data).misc & PERF_RECORD_MISC_MMAP_BUILD_ID && inode &&
	    major < 1 << 12 && minor < 1 << 20 && generation <= UINT32_MAX)
		record_drop_build_id_flag(chunk->bytes.data + (record.data - chunk->bytes.data));
}

/*
 * Most samples are of the size and event of the one before. Describes those that follow `first`
 * at the cursor, behind it, and returns how many; there is room for `room`.
 */
static size_t describe_alike(const struct feed *feed, struct cursor *c, struct record *first,
			     size_t room, uint64_t *newest)
{
	const struct event_table *events = &feed->recording->events;
	const struct record like = *first;
	const size_t time_at = events->list.items[like.event]->layout.head.time;
	const size_t id_at = events->list.count > 1 ? events->list.items[0]->layout.head.id : 0;
	const uint64_t id = sample_word(like.data, id_at, 0);
	const uint8_t *data = c->data + c->pos;
	const size_t fitting = cursor_left(c) / like.size;
	uint64_t latest = *newest;
	size_t count = 0;
	for (; count < MIN(room, fitting); count++, data += like.size) {
		/* Stack copies are of one size, and each header is a cache miss. */
		if (count + LOOK_AHEAD < fitting)
			__builtin_prefetch(data + LOOK_AHEAD * (size_t)like.size);
		const struct perf_event_header header = record_header(data);
		const uint64_t time = sample_word(data, time_at, 0);
		if (header.type != PERF_RECORD_SAMPLE || header.size != like.size ||
		    sample_word(data, id_at, 0) != id || time == UINT64_MAX)
			break;
		first[1 + count] = (struct record){ data, time, like.event, like.type, like.size };
		latest = MAX(latest, time);
	}
	cursor_skip(c, count * like.size);
	*newest = latest;
	return count;
}

static bool is_too_new(uint32_t type)
{
	return !type || (type > RECORD_LAST_PERF_6_1_KNOWS && type < RECORD_FIRST_USER_TYPE);
}

/* Raises each time to the newest before it, so that sorting changes nothing and need not wait. */
static void keep_order(struct record *records, struct batch *batch, uint64_t newest)
{
	for (size_t i = 0; i < batch->count; i++)
		records[i].time = newest = MAX(newest, records[i].time);
	batch->complete_before = newest;
}

struct error *feed_records(struct feed *feed, struct chunk *chunk, struct cursor *run)
{
	struct record records[BATCH_RECORDS];
	struct batch batch = { .chunk = chunk, .records = records };
	do {
		struct cursor c = *run;
		const uint64_t earlier_newest = feed->newest_time;
		uint64_t newest = earlier_newest;
		size_t count = 0;
		for (struct span bytes; count < BATCH_RECORDS && record_next(&c, &bytes);) {
			const uint32_t type = record_header(bytes.data).type;
			if (!record_is_fed(type, feed->recording->has_notes)) {
				c.pos -= bytes.size;
				break;
			}
			if (is_too_new(type)) {
				feed->recording->unknown_records++;
				continue;
			}
			if (type == PERF_RECORD_MMAP2 && feed->doubts_build_ids)
				check_build_id_flag(chunk, bytes);
			struct record *record = &records[count];
			if (!describe(feed, bytes, type, record)) {
				feed->recording->bad_records++;
				continue;
			}
			/* perf writes all ones for "no time". */
			if (record->time == UINT64_MAX)
				record->time = 0;
			newest = MAX(newest, record->time);
			count++;
			if (type == PERF_RECORD_SAMPLE)
				count += describe_alike(feed, &c, record, BATCH_RECORDS - count,
							&newest);
		}
		*run = c;
		feed->newest_time = newest;
		batch.count = count;
		if (!count)
			break;
		if (feed->keeps_order)
			keep_order(records, &batch, earlier_newest);
		feed_name_events(feed);
		TRY(feed->next->push(feed->next, &batch));
	} while (batch.count == BATCH_RECORDS);
	return NULL;
}

struct error *feed_built(struct feed *feed, struct buffer *records)
{
	CLEANUP(chunk_releasep) struct chunk *chunk = chunk_create();
	chunk->bytes = *records;
	*records = (struct buffer){ 0 };
	struct cursor run = cursor_over(buffer_span(&chunk->bytes), false);
	return feed_records(feed, chunk, &run);
}

struct error *feed_round(struct feed *feed, uint64_t time)
{
	return time ? feed->next->push(feed->next, &(struct batch){ .complete_before = time }) :
		      NULL;
}
