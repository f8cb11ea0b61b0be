/* The events of a perf.data: their attrs, names and groups. */
#include "convert/input/perf/reader.h"
#include "convert/input/swap.h"
#include "libutil/os/log.h"

/* What perf 6.1 knows of each set of bits. */
#define KNOWN_SAMPLE_FIELDS ((UINT64_C(1) << 25) - 1)
#define KNOWN_READ_FORMATS ((READ_FORMAT_LOST << 1) - 1)
#define KNOWN_BRANCH_TYPES (BRANCH_SAMPLE_COUNTERS - 1)

#define LARGE_COPY (16 * KIB)
#define UPDATE_NAME 2
#define X86_64_REGISTERS UINT64_C(0xff0fff)
#define AARCH64_REGISTERS UINT64_C(0x1ffffffff)
#define AARCH64_SVE_REGISTERS (AARCH64_REGISTERS | UINT64_C(1) << 46)

static struct error *normalise(struct perf_event_attr *attr, bool is_first)
{
	if (attr->sample_type & PERF_SAMPLE_READ && attr->read_format & ~KNOWN_READ_FORMATS)
		return error_advise(
			error_new("its samples hold counters in a form that is too new"),
			"record without :S, or use a newer kprof");
	if (attr->sample_type & ~KNOWN_SAMPLE_FIELDS && is_first)
		log_note("the samples have fields that are too new; they are taken to come last, "
			 "and ignored");
	attr->sample_type &= KNOWN_SAMPLE_FIELDS;
	attr->read_format &= KNOWN_READ_FORMATS;
	attr->branch_sample_type &= KNOWN_BRANCH_TYPES;
	swap_forget_new_flags(attr);
	return NULL;
}

struct error *perf_events_add(struct perf_reader *reader, struct span attr_bytes, struct span ids)
{
	const bool swapped = reader->stream.swapped;
	struct perf_event_attr recorded;
	swap_read_attr(attr_bytes, swapped, &recorded);
	/* perf stat gives its counters this field in a file, but not in a pipe. */
	if (!recorded.sample_type && !recorded.sample_id_all)
		recorded.sample_type = PERF_SAMPLE_IDENTIFIER;
	struct perf_event_attr attr = recorded;
	const bool is_first = !reader->recorded.list.count;
	TRY(normalise(&attr, is_first));
	TRY(record_stream_add_event(&reader->recorded, &recorded, cursor_over(ids, swapped)));
	TRY(record_stream_add_event(&reader->recording->events, &attr, cursor_over(ids, swapped)));

	reader->has_large_copies |=
		attr.sample_type & PERF_SAMPLE_STACK_USER && attr.sample_stack_user >= LARGE_COPY;
	/* An overwritten ring is read only at the end, whatever the rounds before it promised. */
	reader->ignores_rounds |= attr.write_backward;
	/* If only samples have times, just the file's order tells what was mapped for each. */
	if (is_first)
		reader->feed->keeps_order = !attr.sample_id_all;
	reader->feed->doubts_build_ids =
		(is_first || reader->feed->doubts_build_ids) && !attr.build_id;
	reader->is_settled = false;
	return NULL;
}

static char *rest_as_text(struct cursor *c)
{
	const struct span text = cursor_rest(c);
	return must_strndup((const char *)text.data, text.size);
}

void perf_events_add_type(struct perf_reader *reader, struct cursor body)
{
	const uint64_t config = cursor_u64(&body);
	char *name = rest_as_text(&body);
	/* Other events share these numbers, and their attrs name them well enough. */
	if (strchr(name, ':'))
		perf_tracing_add_name(&reader->tracepoint_names, config, name);
	else
		free(name);
}

void perf_events_update(struct perf_reader *reader, struct cursor body)
{
	const uint64_t kind = cursor_u64(&body);
	struct event *event = event_table_by_id(&reader->recording->events, cursor_u64(&body));
	CLEANUP(freep) char *name = rest_as_text(&body);
	if (kind == UPDATE_NAME && event && *name)
		event_set_name(event, name);
}

static void apply_names(const struct event_table *events, struct cursor c)
{
	const uint32_t count = cursor_u32(&c);
	const uint32_t attr_size = cursor_u32(&c);
	for (size_t i = 0; i < MIN(count, events->list.count) && !c.overrun; i++) {
		cursor_skip(&c, attr_size);
		const uint32_t id_count = cursor_u32(&c);
		CLEANUP(freep) char *name = perf_feature_string(&c);
		cursor_array(&c, id_count, sizeof(uint64_t));
		if (*name && !events->list.items[i]->name)
			event_set_name(events->list.items[i], name);
	}
}

static void apply_groups(const struct event_table *events, struct cursor c)
{
	size_t first_free = 0;
	for (uint32_t count = cursor_u32(&c); count; count--) {
		cursor_skip(&c, cursor_u32(&c));
		const uint32_t leader = cursor_u32(&c);
		const uint32_t members = cursor_u32(&c);
		if (c.overrun || leader < first_free ||
		    (uint64_t)leader + members > events->list.count)
			return;
		for (first_free = leader; first_free < leader + members; first_free++)
			events->list.items[first_free]->leader = leader;
	}
}

/* perf refuses a file whose tracepoints have no formats, and a killed recorder wrote none. */
static void describe_tracepoints(struct perf_reader *reader)
{
	struct recording *recording = reader->recording;
	bool any = false;
	VECTOR_FOR_EACH (item, &recording->events.list) {
		struct event *event = *item;
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		any = true;
		const char *name =
			table_pointer(&reader->tracepoint_names, key_number(event->attr.config));
		if (name && !event->name)
			event_set_name(event, name);
	}
	if (any && !recording->has_feature[FEATURE_TRACING_DATA]) {
		perf_tracing_put_bare(&recording->features[FEATURE_TRACING_DATA],
				      &recording->events);
		recording->has_feature[FEATURE_TRACING_DATA] = true;
	}
}

/* Without features, the registers that perf asked for still tell which unwinder fits. */
static void infer_arch(struct recording *recording)
{
	VECTOR_FOR_EACH (event, &recording->events.list) {
		const uint64_t mask = (*event)->attr.sample_regs_user;
		if (!recording->host.arch &&
		    (mask == X86_64_REGISTERS || mask == AARCH64_REGISTERS ||
		     mask == AARCH64_SVE_REGISTERS))
			recording->host.arch =
				must_strdup(mask == X86_64_REGISTERS ? "x86_64" : "aarch64");
	}
}

void perf_events_settle(struct perf_reader *reader)
{
	const struct event_table *events = &reader->recording->events;
	if (reader->is_settled || !events->list.count)
		return;
	apply_names(events, cursor_over(buffer_span(&reader->event_desc), reader->stream.swapped));
	apply_groups(events, cursor_over(buffer_span(&reader->group_desc), reader->stream.swapped));
	buffer_deinit(&reader->event_desc);
	buffer_deinit(&reader->group_desc);
	if (!reader->settled_events) {
		describe_tracepoints(reader);
		infer_arch(reader->recording);
	}
	for (size_t i = reader->settled_events; i < events->list.count; i++)
		reader->repair.is_needed |= perf_samples_prepare(
			events->list.items[i], &reader->recorded.list.items[i]->attr);
	reader->settled_events = events->list.count;
	reader->is_settled = true;
}
