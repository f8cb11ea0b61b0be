/* Rewrites the samples of newer kernels and of other writers as perf 6.1 expects them. */
#include "convert/input/perf/reader.h"

/* perf record --off-cpu dates the waits that it writes last from here on. */
#define AFTER_ALL_TIME (UINT64_MAX << 32)
#define PACKED_WAIT_FIELDS                                                              \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW |      \
	 PERF_SAMPLE_CGROUP)

/* Linux starts a callchain with a marker and the sample's address; NuttX and Akaros do not. */
static bool may_lack_lead(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN && attr->sample_type & PERF_SAMPLE_IP &&
	       !(attr->sample_type & PERF_SAMPLE_STACK_USER) && !attr->sample_id_all;
}

bool perf_samples_prepare(struct event *event, const struct perf_event_attr *recorded)
{
	struct perf_event_attr *attr = &event->attr;
	const uint64_t fields = attr->sample_type;
	if (event_is_waits(event) && fields & PERF_SAMPLE_RAW &&
	    !(fields & ~(uint64_t)PACKED_WAIT_FIELDS)) {
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PERIOD;
		sample_layout_init(&event->layout, attr);
	}
	/* Deferred callchains and branch counters are among the flags that are too new. */
	return event_is_waits(event) || may_lack_lead(attr) ||
	       (fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK) &&
		memcmp(attr, recorded, sizeof(*attr)) != 0);
}

bool perf_callchain_is_deferred(struct span callchain)
{
	const size_t count = callchain.size / WORD;
	return count >= 2 && span_u64(callchain, count - 2) == CONTEXT_USER_DEFERRED;
}

static void put_joined(struct buffer *out, struct span own, struct span frames, size_t room)
{
	own.size -= 2 * WORD;
	frames.size = MIN(frames.size, room / WORD * WORD);
	buffer_put_u64(out, (own.size + frames.size) / WORD + (frames.size != 0));
	buffer_put_span(out, own);
	if (frames.size)
		buffer_put_u64(out, PERF_CONTEXT_USER);
	buffer_put_span(out, frames);
}

static void put_callchain(struct buffer *out, const struct event *event, struct span record,
			  struct span chain, struct span frames)
{
	const size_t room = RECORD_MAX_SIZE - record.size;
	const unsigned mode = record_cpumode(record.data);
	if (perf_callchain_is_deferred(chain)) {
		put_joined(out, chain, frames, room);
		return;
	}
	const uint64_t lead[] = { mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL :
								    PERF_CONTEXT_USER,
				  sample_word(record.data, event->layout.head.ip, 0) };
	size_t added = 0;
	if (may_lack_lead(&event->attr) && mode <= PERF_RECORD_MISC_USER && room >= sizeof(lead)) {
		const uint64_t first = chain.size ? span_u64(chain, 0) : 0;
		added = callchain_is_marker(first) ? 0 : chain.size && first == lead[1] ? 1 : 2;
	}
	buffer_put_u64(out, added + chain.size / WORD);
	buffer_put(out, lead, added * WORD);
	buffer_put_span(out, chain);
}

static void put_repaired(struct buffer *out, const struct event *event, struct span record,
			 const struct sample_tail *tail, struct span frames)
{
	buffer_put(out, record.data, tail->callchain_from);
	if (event->layout.sample_type & PERF_SAMPLE_CALLCHAIN)
		put_callchain(out, event, record, tail->callchain, frames);
	const bool has_counters = event->layout.branch_type & BRANCH_SAMPLE_COUNTERS;
	const size_t kept_to = tail->user_registers_from - has_counters * tail->branches.size / 3;
	buffer_put(out, record.data + tail->callchain_to, kept_to - tail->callchain_to);
	buffer_put(out, record.data + tail->user_registers_from,
		   record.size - tail->user_registers_from);
}

/* A newer perf's waits are samples of whichever task ran next, with the true fields as raw data. */
static bool put_unpacked_wait(struct buffer *out, const struct sample_layout *layout,
			      struct sample sample, struct cursor raw)
{
	sample.where.pid = cursor_u32(&raw);
	sample.where.tid = cursor_u32(&raw);
	sample.period = cursor_u64(&raw);
	struct cursor chain = cursor_over(cursor_array(&raw, cursor_u64(&raw), WORD), raw.swapped);
	const uint64_t cgroup = cursor_u64(&raw);
	if (raw.overrun)
		return false;
	struct cursor leaf = chain;
	cursor_skip(&leaf, WORD);
	sample.ip = cursor_u64(&leaf);
	sample_put_head(out, layout, PERF_RECORD_MISC_USER, &sample);
	buffer_put_u64(out, chain.size / WORD);
	while (cursor_left(&chain))
		buffer_put_u64(out, cursor_u64(&chain));
	if (layout->sample_type & PERF_SAMPLE_CGROUP)
		buffer_put_u64(out, cgroup);
	return true;
}

void perf_sample_put(struct perf_reader *reader, const struct event *recorded, struct span record,
		     const struct sample_tail *tail, struct span frames)
{
	struct buffer *out = &reader->repair.out;
	const struct event *event = reader->recording->events.list.items[recorded->index];
	const struct sample_layout *layout = &event->layout;
	const size_t start = out->size;
	struct sample sample;
	if (!(recorded->layout.sample_type & ~layout->sample_type & PERF_SAMPLE_RAW)) {
		put_repaired(out, recorded, record, tail, frames);
	} else if (!sample_parse(&recorded->layout, record, &sample) ||
		   !put_unpacked_wait(out, layout, sample,
				      cursor_over(tail->raw, reader->stream.swapped))) {
		reader->recording->bad_records++;
		return;
	}
	record_set_size(out, start);
	if (sample_word(out->data + start, layout->head.time, 0) >= AFTER_ALL_TIME)
		memcpy(out->data + start + layout->head.time, &reader->feed->newest_time, WORD);
}
