/* pprof: the profile as a gzipped perftools.profiles.Profile message. */
#include "convert/output/pprof.h"

#include "convert/core/pprof_fields.h"
#include "convert/output/gzip.h"
#include "libutil/text.h"

/* Each sample has a value for each type, so with more events than this the idle ones get none. */
#define MANY_EVENTS 64

/* The offsets that were hit in one binary. */
struct mapping {
	uint64_t lowest, highest;
	bool has_lines;
};

struct pprof {
	const struct results *results;
	const struct pprof_part *part; /* NULL for the whole. */
	bool weighs_samples;
	struct names *names;
	struct outbuf *outbuf;
	z_stream gzip;
	struct buffer plain; /* Top-level fields that wait to be compressed. */
	struct table strings, functions, locations;
	struct table titles;   /* Strings, by definition. */
	struct table mappings; /* struct mapping, by the binary's index. */
	uint32_t *types;       /* Which value of a sample is an event's, by the event's index. */
	uint32_t type_count;
};

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_put_varint(out, field << 3 | WIRE_NUMBER);
	buffer_put_varint(out, value);
}

/* Moves `contents` into a field, and frees it. */
static void put_nested(struct buffer *out, unsigned field, struct buffer *contents)
{
	buffer_put_varint(out, field << 3 | WIRE_BYTES);
	buffer_put_varint(out, contents->size);
	buffer_put_span(out, buffer_span(contents));
	buffer_deinit(contents);
}

/* Fields may come in any order, so each string goes out when it is first used. */
static uint64_t string_id(struct pprof *pprof, const char *text)
{
	const uint32_t known = pprof->strings.count;
	const uint32_t id = table_intern(&pprof->strings, key_text(text ? text : "", 0));
	if (id == known) {
		struct buffer printable = { 0 };
		text_put_printable(&printable, text ? text : "");
		put_nested(&pprof->plain, PROFILE_STRING, &printable);
	}
	return id;
}

static uint64_t function_id(struct pprof *pprof, const char *name, const char *mangled,
			    const char *file)
{
	const uint64_t name_id = string_id(pprof, name), file_id = string_id(pprof, file);
	const uint32_t known = pprof->functions.count;
	const uint64_t id =
		(uint64_t)table_intern(&pprof->functions, key_pair(name_id, file_id)) + 1;
	if (id > known) {
		struct buffer function = { 0 };
		put_number(&function, FUNCTION_ID, id);
		put_number(&function, FUNCTION_NAME, name_id);
		/* Given the same name twice, pprof would demangle it again, in its own way. */
		if (mangled && strcmp(mangled, name) != 0)
			put_number(&function, FUNCTION_SYSTEM_NAME, string_id(pprof, mangled));
		put_number(&function, FUNCTION_FILE, file_id);
		put_nested(&pprof->plain, PROFILE_FUNCTION, &function);
	}
	return id;
}

/* pprof takes all functions of one name for one. */
static const char *title_of(struct pprof *pprof, const struct function *function)
{
	const struct definition *definition = function->definition;
	char **title = table_ensure(&pprof->titles, key_number((uintptr_t)definition));
	if (!*title) {
		CLEANUP(freep) char *qualifier = definition_qualifier(definition);
		*title = qualified_name(function->name, qualifier);
	}
	return *title;
}

static void put_line(struct buffer *location, uint64_t function, uint32_t number)
{
	struct buffer line = { 0 };
	put_number(&line, LINE_FUNCTION, function);
	put_number(&line, LINE_NUMBER, number);
	put_nested(location, LOCATION_LINE, &line);
}

/* A binary has one mapping, where it was first loaded. */
static uint64_t load_bias(const struct binary *binary)
{
	return binary->kind == BINARY_FILE ?
		       binary->first_mapping.start - binary->first_mapping.offset :
		       0;
}

static uint64_t location_id(struct pprof *pprof, uint32_t id)
{
	if (!table_insert(&pprof->locations, key_number(id)))
		return (uint64_t)id + 1;
	const struct location place = model_location(pprof->names->model, id);
	const struct frame_names frames = names_frames_of(pprof->names, id);
	struct mapping *mapping = table_ensure(&pprof->mappings, key_number(place.binary->index));
	mapping->lowest = mapping->highest ? MIN(mapping->lowest, place.offset) : place.offset;
	mapping->highest = MAX(mapping->highest, place.offset);
	mapping->has_lines |= frames.items[0].file != NULL;

	struct buffer location = { 0 };
	put_number(&location, LOCATION_ID, (uint64_t)id + 1);
	put_number(&location, LOCATION_MAPPING, (uint64_t)place.binary->index + 1);
	put_number(&location, LOCATION_ADDRESS, place.offset + load_bias(place.binary));
	for (size_t i = pprof->results->options.no_inline ? frames.count - 1 : 0; i < frames.count;
	     i++) {
		const struct function *function = names_function(
			pprof->names,
			names_shown_function(pprof->names, id, frames.items[i].function));
		put_line(&location,
			 function_id(pprof, title_of(pprof, function), function->mangled,
				     frames.items[i].file),
			 frames.items[i].line);
	}
	put_nested(&pprof->plain, PROFILE_LOCATION, &location);
	return (uint64_t)id + 1;
}

/* A frame that is only a name. `number` sets it apart from the other such. */
static uint64_t mark_id(struct pprof *pprof, const char *name, uint32_t number)
{
	const uint64_t id = (uint64_t)pprof->names->model->locations.count + 1 + number;
	if (table_insert(&pprof->locations, key_number(id - 1))) {
		struct buffer location = { 0 };
		put_number(&location, LOCATION_ID, id);
		put_line(&location, function_id(pprof, name, NULL, NULL), 0);
		put_nested(&pprof->plain, PROFILE_LOCATION, &location);
	}
	return id;
}

static void put_label(struct pprof *pprof, struct buffer *sample, const char *key, unsigned field,
		      uint64_t value)
{
	struct buffer label = { 0 };
	put_number(&label, LABEL_KEY, string_id(pprof, key));
	put_number(&label, field, value);
	put_nested(sample, SAMPLE_LABEL, &label);
}

/* Buckets that differ only in their event, CPU or interval are one sample, with a value a type. */
struct member {
	uint32_t sample;
	uint32_t bucket;
	uint32_t type;
};

static void put_values(struct pprof *pprof, struct buffer *sample, const struct member *members,
		       size_t count)
{
	const struct profile *profile = pprof->results->now.profile;
	struct buffer values = { 0 };
	uint32_t written = 0;
	for (size_t i = 0; i < count;) {
		const uint32_t type = members[i].type;
		struct weight sum = { 0 };
		for (; i < count && members[i].type == type; i++)
			weight_add(&sum, profile_bucket(profile, members[i].bucket).weight);
		buffer_put_zeros(&values, type - written);
		buffer_put_varint(&values,
				  pprof->weighs_samples || !sum.period ? sum.samples : sum.period);
		written = type + 1;
	}
	buffer_put_zeros(&values, pprof->type_count - written);
	put_nested(sample, SAMPLE_VALUES, &values);
}

static void put_labels(struct pprof *pprof, struct buffer *sample, const struct context *context)
{
	put_label(pprof, sample, "pid", LABEL_NUMBER, (uint64_t)(int32_t)context->pid);
	put_label(pprof, sample, "tid", LABEL_NUMBER, (uint64_t)(int32_t)context->tid);
	put_label(pprof, sample, "comm", LABEL_TEXT, string_id(pprof, context->comm.text));
	VECTOR_FOR_EACH (label, &pprof->results->options.labels.list)
		put_label(pprof, sample, label->key, LABEL_TEXT, string_id(pprof, label->value));
}

static void put_sample(struct pprof *pprof, const struct member *members, size_t count)
{
	const struct profile *profile = pprof->results->now.profile;
	const struct bucket bucket = profile_bucket(profile, members->bucket);
	struct buffer sample = { 0 }, locations = { 0 };
	struct profile_stack stack = bucket.stack;
	for (bool more = stack.kind != STACK_MISSED; more; more = profile_step_out(profile, &stack))
		buffer_put_varint(&locations, location_id(pprof, stack.leaf));
	if (stack_mark(stack.kind))
		buffer_put_varint(&locations, mark_id(pprof, stack_mark(stack.kind),
						      stack.kind == STACK_MISSED));
	put_nested(&sample, SAMPLE_LOCATIONS, &locations);
	put_values(pprof, &sample, members, count);
	if (!pprof->part)
		put_labels(pprof, &sample, bucket.context);
	put_nested(&pprof->plain, PROFILE_SAMPLE, &sample);
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	return a->sample != b->sample ? COMPARE(a->sample, b->sample) : COMPARE(a->type, b->type);
}

static void put_samples(struct pprof *pprof)
{
	const struct profile *profile = pprof->results->now.profile;
	const struct pprof_part *part = pprof->part;
	const uint32_t count = part ? (uint32_t)part->count : profile_bucket_count(profile);
	CLEANUP(freep) struct member *members = must_calloc(count, sizeof(*members));
	CLEANUP(table_deinit) struct table samples;
	table_init(&samples, 0);
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t index = part ? part->buckets[i] : i;
		const struct bucket bucket = profile_bucket(profile, index);
		/* Contexts are interned, so their addresses stand for them. */
		const struct key key = key_bytes(&bucket.stack, sizeof(bucket.stack),
						 part ? 0 : (uintptr_t)bucket.context);
		members[i] = (struct member){ table_intern(&samples, key), index,
					      pprof->types[bucket.event] };
	}
	sort_items(members, count, sizeof(*members), compare_members);
	for (uint32_t first = 0, end = 0; first < count; first = end) {
		while (end < count && members[end].sample == members[first].sample)
			end++;
		put_sample(pprof, members + first, end - first);
		if (pprof->plain.size >= OUTBUF_BLOCK)
			gzip_put(&pprof->gzip, &pprof->plain, &pprof->outbuf->bytes);
		outbuf_drain(pprof->outbuf);
	}
}

static void put_mapping(struct pprof *pprof, struct binary *binary, const struct mapping *hit)
{
	uint64_t from = hit->lowest, to = range_end(hit->highest, 1);
	if (binary->kind == BINARY_FILE) {
		from = MIN(from, binary->first_mapping.offset);
		to = MAX(to, range_end(binary->first_mapping.offset, binary->first_mapping.length));
	}
	const struct build_id *id = model_build_id(pprof->names->model, binary);
	struct buffer mapping = { 0 };
	put_number(&mapping, MAPPING_ID, (uint64_t)binary->index + 1);
	put_number(&mapping, MAPPING_START, from + load_bias(binary));
	put_number(&mapping, MAPPING_LIMIT, to + load_bias(binary));
	put_number(&mapping, MAPPING_OFFSET, binary->kind == BINARY_FILE ? from : 0);
	put_number(&mapping, MAPPING_FILE, string_id(pprof, binary->name));
	put_number(&mapping, MAPPING_BUILD_ID, string_id(pprof, build_id_hex(id).text));
	/* Else pprof would look the names up again, in whatever file has that path now. */
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_number(&mapping, MAPPING_HAS_FILES, hit->has_lines);
	put_number(&mapping, MAPPING_HAS_LINES, hit->has_lines);
	put_number(&mapping, MAPPING_HAS_INLINED,
		   hit->has_lines && !pprof->results->options.no_inline);
	put_nested(&pprof->plain, PROFILE_MAPPING, &mapping);
}

/* The first mapping is taken for the main program, so files go first, as they were mapped. */
static void put_mappings(struct pprof *pprof, bool of_files)
{
	VECTOR_FOR_EACH (binary, &pprof->names->model->binaries.list) {
		const struct mapping *hit =
			table_find(&pprof->mappings, key_number((*binary)->index));
		if (hit && ((*binary)->kind == BINARY_FILE) == of_files)
			put_mapping(pprof, *binary, hit);
	}
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, bool is_time)
{
	struct buffer type = { 0 };
	put_number(&type, TYPE_NAME, string_id(pprof, name));
	put_number(&type, TYPE_UNIT, string_id(pprof, is_time ? "nanoseconds" : "count"));
	put_nested(&pprof->plain, field, &type);
}

static uint64_t mean_period(struct weight weight)
{
	return weight.period / MAX(weight.samples, 1);
}

static void put_part_description(struct pprof *pprof)
{
	const struct pprof_part *part = pprof->part;
	const struct report *report = pprof->results->now.report;
	pprof->type_count = 1;
	put_type(pprof, PROFILE_SAMPLE_TYPE, part->type, event_counts_time(part->event));
	put_type(pprof, PROFILE_PERIOD_TYPE, part->type, event_counts_time(part->event));
	VECTOR_FOR_EACH (item, &report->events) {
		if (item->event == part->event)
			put_number(&pprof->plain, PROFILE_PERIOD, mean_period(item->all.weight));
	}
	put_number(&pprof->plain, PROFILE_TIME, part->time);
	put_number(&pprof->plain, PROFILE_DURATION, report->wall_time);
}

static void put_description(struct pprof *pprof)
{
	const struct report *report = pprof->results->now.report;
	const struct event *main = pprof->results->main_event;
	VECTOR_FOR_EACH (item, &report->events) {
		const struct event *event = item->event;
		if (report->events.count > MANY_EVENTS && main && weight_is_none(item->all.weight))
			continue;
		if (report->drawn_as[event->index] != event->index) {
			pprof->types[event->index] = pprof->types[report->drawn_as[event->index]];
			continue;
		}
		pprof->types[event->index] = pprof->type_count++;
		CLEANUP(freep) char *name = report_drawn_name(report, event);
		const bool is_time = event_counts_time(event);
		put_type(pprof, PROFILE_SAMPLE_TYPE, name,
			 is_time && !pprof->results->options.weigh_samples);
		if (!main || event->index != report->drawn_as[main->index])
			continue;
		put_type(pprof, PROFILE_PERIOD_TYPE, name, is_time);
		put_number(&pprof->plain, PROFILE_PERIOD, mean_period(item->all.weight));
		put_number(&pprof->plain, PROFILE_DEFAULT_TYPE, string_id(pprof, name));
	}
	put_number(&pprof->plain, PROFILE_TIME, report_start_time(report));
	put_number(&pprof->plain, PROFILE_DURATION, report->wall_time);
	VECTOR_FOR_EACH (note, &report->notes)
		put_number(&pprof->plain, PROFILE_COMMENT, string_id(pprof, *note));
}

static void encode(const struct results *results, const struct pprof_part *part,
		   struct outbuf *outbuf)
{
	struct pprof pprof = { .results = results,
			       .part = part,
			       .weighs_samples = results->options.weigh_samples && !part,
			       .names = results->now.names,
			       .outbuf = outbuf };
	gzip_init(&pprof.gzip, Z_BEST_SPEED);
	table_init(&pprof.strings, 0);
	table_init(&pprof.functions, 0);
	table_init(&pprof.locations, 0);
	table_init(&pprof.titles, sizeof(char *));
	table_init(&pprof.mappings, sizeof(struct mapping));
	pprof.types =
		must_calloc(pprof.names->model->recording->events.list.count, sizeof(*pprof.types));
	string_id(&pprof, "");
	(part ? put_part_description : put_description)(&pprof);
	put_samples(&pprof);
	put_mappings(&pprof, true);
	put_mappings(&pprof, false);
	gzip_finish(&pprof.gzip, &pprof.plain, &outbuf->bytes);
	free(pprof.types);
	buffer_deinit(&pprof.plain);
	table_deinit(&pprof.strings);
	table_deinit(&pprof.functions);
	table_deinit(&pprof.locations);
	for (uint32_t i = 0; i < pprof.titles.count; i++)
		free(table_pointer_at(&pprof.titles, i));
	table_deinit(&pprof.titles);
	table_deinit(&pprof.mappings);
}

void pprof_encode_part(const struct results *results, const struct pprof_part *part,
		       struct buffer *out)
{
	struct outbuf outbuf = { .bytes = *out };
	encode(results, part, &outbuf);
	*out = outbuf.bytes;
}

static void write_pprof(const struct results *results, struct output_job *job)
{
	encode(results, NULL, &job->outbuf);
}

const struct output pprof_output = {
	.option = "pprof",
	.help = "write a pprof profile",
	.kind = OUTPUT_FILE,
	.needs = NEEDS_OF_VIEWERS,
	.is_binary = true,
	.write = write_pprof,
};
