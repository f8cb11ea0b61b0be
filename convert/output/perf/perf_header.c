#include "convert/output/perf/perf_header.h"

#include <limits.h>
#include <time.h>

#define NAME_ALIGNMENT 64
#define BITMAP_WORDS 4
#define EVENT_UPDATE_NAME 2
#define CLOCK_DATA_VERSION 1

static void put_padded(struct buffer *out, const char *text, size_t length)
{
	buffer_put(out, text, length);
	buffer_put_zeros(out, ALIGN_UP(length + 1, NAME_ALIGNMENT) - length);
}

static void put_string(struct buffer *out, const char *text)
{
	buffer_put_u32(out, (uint32_t)ALIGN_UP(strlen(text) + 1, NAME_ALIGNMENT));
	put_padded(out, text, strlen(text));
}

static bool put_known_string(struct buffer *out, const char *text)
{
	if (text)
		put_string(out, text);
	return text;
}

static void put_ids(struct buffer *out, const struct perf_event *event)
{
	buffer_put(out, event->event->ids.items, event->id_count * sizeof(uint64_t));
}

static void put_section(struct buffer *out, struct file_section section)
{
	buffer_put_u64(out, section.offset);
	buffer_put_u64(out, section.size);
}

/* A perf refuses a file whose attrs are larger than its own, so this is the least that will do. */
static uint32_t attr_size(const struct perf_header *header)
{
	static const uint32_t released[] = { PERF_ATTR_SIZE_VER0, 72, 80, 96, 104, 112, 120, 128 };
	size_t version = 0;
	VECTOR_FOR_EACH (event, &header->events) {
		const uint8_t *bytes = (const uint8_t *)&event->attr;
		for (size_t at = PERF_ATTR_SIZE_VER0; at < sizeof(event->attr); at++) {
			while (bytes[at] && released[version] <= at)
				version++;
		}
	}
	return released[version];
}

static void put_attr(struct buffer *out, const struct perf_event *event, uint32_t size)
{
	struct perf_event_attr attr = event->attr;
	attr.size = size;
	buffer_put(out, &attr, size);
}

struct file_section perf_header_put_attrs(const struct perf_header *header, uint64_t offset,
					  struct buffer *out)
{
	uint64_t attrs_offset = offset;
	VECTOR_FOR_EACH (event, &header->events) {
		put_ids(out, event);
		attrs_offset += event->id_count * sizeof(uint64_t);
	}
	const size_t start = out->size;
	const uint32_t size = attr_size(header);
	VECTOR_FOR_EACH (event, &header->events) {
		put_attr(out, event, size);
		put_section(out,
			    (struct file_section){ offset, event->id_count * sizeof(uint64_t) });
		offset += event->id_count * sizeof(uint64_t);
	}
	return (struct file_section){ attrs_offset, out->size - start };
}

void perf_header_put_build_id(struct model *model, struct binary *binary, uint32_t record_type,
			      struct buffer *out)
{
	const struct build_id id = build_id_for_perf(model_build_id(model, binary));
	if (!id.size)
		return;
	const size_t length = strnlen(binary->path, PATH_MAX);
	const uint16_t mode =
		binary_is_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	const size_t start = record_begin(out, record_type, mode | BUILD_ID_MISC_HAS_SIZE);
	/* The "pid" names a machine, and -1 is the host. */
	buffer_put_u32(out, UINT32_MAX);
	buffer_put(out, id.bytes, BUILD_ID_PERF_MAX);
	buffer_put_u8(out, id.size);
	buffer_put_zeros(out, 3);
	put_padded(out, binary->path, length);
	record_finish(out, start);
}

/* The table holds one id a path, so a path that two builds had is left to the MMAP2 records. */
static bool put_build_ids(const struct perf_header *header, struct buffer *out)
{
	struct model *model = header->model;
	CLEANUP(table_deinit) struct table first_at;
	CLEANUP(table_deinit) struct table disputed;
	table_init(&first_at, sizeof(struct binary *));
	table_init(&disputed, 0);
	VECTOR_FOR_EACH (binary, &model->binaries.list) {
		if (!(*binary)->is_hit)
			continue;
		const struct key path = key_text((*binary)->path, 0);
		struct binary **first = table_ensure(&first_at, path);
		if (!*first)
			*first = *binary;
		else if (!build_id_matches(finder_build_id(&model->finder, *first),
					   finder_build_id(&model->finder, *binary)))
			table_intern(&disputed, path);
	}
	for (uint32_t i = 0; i < first_at.count; i++) {
		if (!table_find(&disputed, *table_key(&first_at, i)))
			perf_header_put_build_id(model, table_pointer_at(&first_at, i), 0, out);
	}
	return out->size;
}

static const char *name_of(const struct perf_event *event)
{
	return event->event->name ? event->event->name : UNKNOWN_NAME;
}

static bool put_event_names(const struct perf_header *header, struct buffer *out)
{
	buffer_put_u32(out, (uint32_t)header->events.count);
	const uint32_t size = attr_size(header);
	buffer_put_u32(out, size);
	VECTOR_FOR_EACH (event, &header->events) {
		put_attr(out, event, size);
		buffer_put_u32(out, (uint32_t)event->id_count);
		put_string(out, name_of(event));
		put_ids(out, event);
	}
	return true;
}

static bool put_groups(const struct perf_header *header, struct buffer *out)
{
	CLEANUP(buffer_deinit) struct buffer groups = { 0 };
	uint32_t count = 0;
	for (uint32_t leader = 0, end = 1; leader < header->events.count; leader = end++) {
		while (end < header->events.count &&
		       header->events.items[end].event->leader == leader)
			end++;
		if (end - leader == 1)
			continue;
		put_string(&groups, "{anon_group}");
		buffer_put_u32(&groups, leader);
		buffer_put_u32(&groups, end - leader);
		count++;
	}
	buffer_put_u32(out, count);
	buffer_put_span(out, buffer_span(&groups));
	return count;
}

static bool put_arguments(const struct host *host, struct buffer *out)
{
	buffer_put_u32(out, (uint32_t)host->arguments.count);
	VECTOR_FOR_EACH (argument, &host->arguments)
		put_string(out, *argument);
	return host->arguments.count;
}

static bool has_branch_stacks(const struct perf_header *header)
{
	bool has = false;
	VECTOR_FOR_EACH (event, &header->events)
		has |= (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
	return has;
}

/* False if there is no such feature; `out`, which starts empty, may then hold anything. */
static bool put_feature(const struct perf_header *header, enum perf_feature feature,
			struct buffer *out)
{
	const struct recording *recording = header->model->recording;
	const struct host *host = &recording->host;
	if (recording->has_feature[feature]) {
		buffer_put_span(out, buffer_span(&recording->features[feature]));
		return true;
	}
	switch (feature) {
	case FEATURE_BUILD_ID:
		return put_build_ids(header, out);
	case FEATURE_HOSTNAME:
		/* A reader of the other byte order goes by this bit, so it is always set. */
		return put_known_string(out, host->hostname ? host->hostname : "");
	case FEATURE_OSRELEASE:
		return put_known_string(out, host->release);
	case FEATURE_VERSION:
		return put_known_string(out, host->version);
	case FEATURE_ARCH:
		return put_known_string(out, host->arch);
	case FEATURE_NRCPUS:
		buffer_put_u32(out, (uint32_t)host->cpus_available);
		buffer_put_u32(out, (uint32_t)host->cpus_online);
		return host->cpus_available;
	case FEATURE_CPUDESC:
		return put_known_string(out, host->cpu_name);
	case FEATURE_CPUID:
		return put_known_string(out, host->cpu_id);
	case FEATURE_TOTAL_MEM:
		buffer_put_u64(out, host->memory_kb);
		return host->memory_kb;
	case FEATURE_CMDLINE:
		return put_arguments(host, out);
	case FEATURE_EVENT_DESC:
		return put_event_names(header, out);
	case FEATURE_BRANCH_STACK:
		return has_branch_stacks(header);
	case FEATURE_GROUP_DESC:
		return put_groups(header, out);
	case FEATURE_SAMPLE_TIME:
		buffer_put_u64(out, header->first_sample_time);
		buffer_put_u64(out, header->last_sample_time);
		return header->last_sample_time;
	case FEATURE_CLOCKID:
		/* Despite its name, this is the clock's resolution. */
		buffer_put_u64(out, 1);
		return recording->has_monotonic_start;
	case FEATURE_CLOCK_DATA:
		buffer_put_u32(out, CLOCK_DATA_VERSION);
		buffer_put_u32(out, CLOCK_MONOTONIC);
		buffer_put_u64(out, host->wall_time);
		buffer_put_u64(out, host->start_time);
		return recording->has_monotonic_start && host->wall_time;
	default:
		return false;
	}
}

uint64_t perf_header_put_features(const struct perf_header *header, uint64_t offset,
				  struct buffer *out)
{
	CLEANUP(buffer_deinit) struct buffer bodies = { 0 };
	struct file_section sections[FEATURE_COUNT];
	uint64_t present = 0;
	size_t count = 0;
	for (enum perf_feature feature = FEATURE_TRACING_DATA; feature < FEATURE_COUNT; feature++) {
		CLEANUP(buffer_deinit) struct buffer body = { 0 };
		if (!put_feature(header, feature, &body))
			continue;
		present |= UINT64_C(1) << feature;
		sections[count++] = (struct file_section){ bodies.size, body.size };
		buffer_put_span(&bodies, buffer_span(&body));
	}
	for (size_t i = 0; i < count; i++) {
		sections[i].offset += offset + count * sizeof(struct file_section);
		put_section(out, sections[i]);
	}
	buffer_put_span(out, buffer_span(&bodies));
	return present;
}

void perf_header_put_file_start(const struct perf_header *header, struct file_section attrs,
				struct file_section data, uint64_t features, struct buffer *out)
{
	buffer_put_u64(out, PERF_FILE_MAGIC);
	buffer_put_u64(out, PERF_FILE_HEADER_SIZE);
	buffer_put_u64(out, attr_size(header) + sizeof(struct file_section));
	put_section(out, attrs);
	put_section(out, data);
	put_section(out, (struct file_section){ 0, 0 });
	buffer_put_u64(out, features);
	buffer_put_zeros(out, (BITMAP_WORDS - 1) * sizeof(uint64_t));
}

/* In a pipe, perf 5.10 fails on any feature that it does not know. */
static bool travels_in_pipe(enum perf_feature feature)
{
	return feature != FEATURE_BUILD_ID && feature != FEATURE_BRANCH_STACK &&
	       feature != FEATURE_STAT && feature != FEATURE_CACHE &&
	       feature < FEATURE_HYBRID_TOPOLOGY;
}

static void put_pipe_feature(enum perf_feature feature, struct span body, struct buffer *out)
{
	const size_t start = record_begin(out, RECORD_HEADER_FEATURE, 0);
	buffer_put_u64(out, feature);
	buffer_put_span(out, body);
	/* perf would take padding for the start of a later form of this one. */
	if (feature == FEATURE_CPU_TOPOLOGY)
		record_set_size(out, start);
	else
		record_finish(out, start);
}

static void put_pipe_tracing(struct span blob, struct buffer *out)
{
	const size_t start = record_begin(out, RECORD_HEADER_TRACING_DATA, 0);
	buffer_put_u32(out, (uint32_t)ALIGN_UP(blob.size, 8));
	record_finish(out, start);
	buffer_put_span(out, blob);
	buffer_put_zeros(out, ALIGN_UP(blob.size, 8) - blob.size);
}

void perf_header_put_pipe_start(const struct perf_header *header, struct buffer *out)
{
	buffer_put_u64(out, PERF_FILE_MAGIC);
	buffer_put_u64(out, PERF_PIPE_HEADER_SIZE);
	VECTOR_FOR_EACH (event, &header->events) {
		const size_t start = record_begin(out, RECORD_HEADER_ATTR, 0);
		/* Here older versions of perf look for the ids behind an attr of their own size. */
		put_attr(out, event, ATTR_SIZE_WRITTEN);
		put_ids(out, event);
		record_finish(out, start);
	}
	for (enum perf_feature feature = FEATURE_HOSTNAME; feature < FEATURE_COUNT; feature++) {
		CLEANUP(buffer_deinit) struct buffer body = { 0 };
		if (travels_in_pipe(feature) && put_feature(header, feature, &body) &&
		    body.size < RECORD_MAX_SIZE - 3 * sizeof(uint64_t))
			put_pipe_feature(feature, buffer_span(&body), out);
	}
	/* No end marker follows: each version of perf takes only its own number for one. */
	const struct recording *recording = header->model->recording;
	if (recording->has_feature[FEATURE_TRACING_DATA])
		put_pipe_tracing(buffer_span(&recording->features[FEATURE_TRACING_DATA]), out);
	VECTOR_FOR_EACH (event, &header->events) {
		if (!event->id_count)
			continue;
		const size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
		buffer_put_u64(out, EVENT_UPDATE_NAME);
		buffer_put_u64(out, event->event->ids.items[0]);
		put_padded(out, name_of(event), MIN(strlen(name_of(event)), PATH_MAX));
		record_finish(out, start);
	}
}
