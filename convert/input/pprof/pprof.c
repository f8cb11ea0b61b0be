/* pprof: reads a perftools.profiles.Profile message, gzipped or not, into an aggregate. */
#include <ctype.h>
#include <zlib.h>

#include "convert/input/input.h"
#include "convert/input/pprof/message.h"
#include "convert/input/pprof/types.h"
#include "libutil/text.h"

#define GZIP_WINDOW (15 + 16)
#define MAX_PROFILE_SIZE (256 * MIB)
/* A byte or two of input can stand for an entry of any list. */
#define MAX_ENTRIES (16 * MIB)
#define MAX_INLINE_DEPTH 1024
#define UNPACK_STEP (256 * KIB)

struct reader {
	struct recording *recording;
	struct aggregate *aggregate;
	struct buffer message;
	struct sample_types types;
	struct table functions;		  /* struct given_frame, by id. */
	struct table mappings, locations; /* Their ids, in the aggregate's order. */
	VECTOR(uint64_t) values;
	const char *fault; /* The first thing that is wrong with the message. */
};

static void reader_deinit(struct reader *reader)
{
	buffer_deinit(&reader->message);
	VECTOR_FREE(&reader->types.columns);
	table_deinit(&reader->functions);
	table_deinit(&reader->mappings);
	table_deinit(&reader->locations);
	VECTOR_FREE(&reader->values);
}

static bool is_gzip(struct span head)
{
	return head.size >= 2 && head.data[0] == 0x1f && head.data[1] == 0x8b;
}

static void end_inflation(z_stream *gzip)
{
	inflateEnd(gzip);
}

/* Appends at most `room` bytes to `out`, takes what it used off `in`, and gives zlib's status. */
static int inflate_some(z_stream *gzip, struct span *in, struct buffer *out, size_t room)
{
	if (!gzip->state && inflateInit2(gzip, GZIP_WINDOW) != Z_OK)
		out_of_memory();
	gzip->next_in = (Bytef *)in->data;
	gzip->avail_in = (uInt)in->size;
	gzip->next_out = buffer_reserve(out, room);
	gzip->avail_out = (uInt)room;
	const int status = inflate(gzip, Z_NO_FLUSH);
	out->size += room - gzip->avail_out;
	*in = (struct span){ gzip->next_in, gzip->avail_in };
	return status;
}

/* There is no magic, but writers start with a few of the known fields. */
static bool starts_as_profile(struct span head)
{
	struct cursor c = cursor_over(head, false);
	size_t count = 0;
	bool has_control = false, has_type = false;
	for (struct field field; count < 2 && message_next(&c, &field); count++) {
		const bool is_nested =
			field.number <= PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
		if (field.number > PROFILE_DEFAULT_TYPE ||
		    field.wire != (is_nested ? WIRE_BYTES : WIRE_NUMBER) ||
		    (is_nested && field.number != PROFILE_STRING &&
		     message_numbers(field.bytes).is_malformed))
			return false;
		has_type |= field.number == PROFILE_SAMPLE_TYPE &&
			    message_numbers(field.bytes).of[TYPE_NAME];
	}
	for (size_t i = 0; i < head.size; i++)
		has_control |= iscntrl(head.data[i]) && !isspace(head.data[i]);
	return (count == 2 || has_type) && has_control;
}

static bool is_profile(struct span head)
{
	if (!is_gzip(head))
		return starts_as_profile(head);
	CLEANUP(end_inflation) z_stream gzip = { 0 };
	CLEANUP(buffer_deinit) struct buffer start = { 0 };
	inflate_some(&gzip, &head, &start, INPUT_HEAD_SIZE);
	return starts_as_profile(buffer_span(&start));
}

static struct error *load(struct source *source, struct buffer *message)
{
	CLEANUP(end_inflation) z_stream gzip = { 0 };
	struct span bytes;
	TRY(source_peek(source, 2, &bytes));
	const bool is_packed = is_gzip(bytes);
	for (int status = Z_OK;;) {
		TRY(source_peek(source, 1, &bytes));
		if (!bytes.size && (!is_packed || status == Z_STREAM_END))
			return NULL;
		if (status == Z_STREAM_END)
			return error_advise(error_new("%s goes on after its profile", source->name),
					    "give each profile as an input of its own");
		struct span rest = { 0 };
		if (is_packed) {
			rest = bytes;
			status = inflate_some(&gzip, &rest, message, UNPACK_STEP);
		} else {
			buffer_put_span(message, bytes);
		}
		source_consume(source, bytes.size - rest.size);
		/* Names may come last, so a part is of no use. */
		if (status != Z_OK && status != Z_STREAM_END)
			return error_new("%s is %s, and a part of a pprof profile cannot be read",
					 source->name, bytes.size ? "damaged" : "cut short");
		if (message->size > MAX_PROFILE_SIZE)
			return error_new("%s exceeds the limit of %s for a pprof profile",
					 source->name, text_size(MAX_PROFILE_SIZE).text);
	}
}

static void require(struct reader *reader, bool condition, const char *fault)
{
	if (!condition && !reader->fault)
		reader->fault = fault;
}

static struct numbers numbers_of(struct reader *reader, struct span message)
{
	const struct numbers numbers = message_numbers(message);
	require(reader, !numbers.is_malformed, "a message is malformed");
	return numbers;
}

static const char *string_at(struct reader *reader, uint64_t index)
{
	const bool exists = index < reader->aggregate->strings.count;
	require(reader, exists, "a string is missing");
	return exists ? reader->aggregate->strings.items[index] : "";
}

static struct value_type read_type(struct reader *reader, struct span message)
{
	const struct numbers type = numbers_of(reader, message);
	return (struct value_type){ string_at(reader, type.of[TYPE_NAME]),
				    string_at(reader, type.of[TYPE_UNIT]) };
}

static void read_function(struct reader *reader, struct span message)
{
	const struct numbers function = numbers_of(reader, message);
	const char *name = string_at(reader, function.of[FUNCTION_NAME]);
	const char *symbol = string_at(reader, function.of[FUNCTION_SYSTEM_NAME]);
	const char *file = string_at(reader, function.of[FUNCTION_FILE]);
	*(struct given_frame *)table_ensure(&reader->functions,
					    key_number(function.of[FUNCTION_ID])) =
		(struct given_frame){ .name = *name ? name : symbol,
				      .symbol = *symbol ? symbol : name,
				      .file = *file ? file : NULL };
}

/* None unless all of the text is hex. */
static struct build_id parse_build_id(const char *text)
{
	struct build_id id = { 0 };
	for (; isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]) &&
	       id.size < sizeof(id.bytes);
	     text += 2)
		id.bytes[id.size++] = (uint8_t)strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	return *text ? (struct build_id){ 0 } : id;
}

static void read_mapping(struct reader *reader, struct span message)
{
	const struct numbers mapping = numbers_of(reader, message);
	require(reader, table_insert(&reader->mappings, key_number(mapping.of[MAPPING_ID])),
		"two mappings have one id");
	VECTOR_PUSH(&reader->aggregate->mappings,
		    (struct aggregate_mapping){
			    string_at(reader, mapping.of[MAPPING_FILE]),
			    parse_build_id(string_at(reader, mapping.of[MAPPING_BUILD_ID])),
			    mapping.of[MAPPING_START],
			    mapping.of[MAPPING_LIMIT] - mapping.of[MAPPING_START],
			    mapping.of[MAPPING_OFFSET] });
}

static void read_location(struct reader *reader, struct span message)
{
	struct aggregate *aggregate = reader->aggregate;
	const struct numbers numbers = numbers_of(reader, message);
	struct aggregate_location location = {
		.mapping =
			table_index(&reader->mappings, key_number(numbers.of[LOCATION_MAPPING])) +
			1,
		.first_frame = (uint32_t)aggregate->frames.count,
		.address = numbers.of[LOCATION_ADDRESS],
	};
	struct cursor c = cursor_over(message, false);
	for (struct field field; !reader->fault && message_next(&c, &field);) {
		if (field.number != LOCATION_LINE)
			continue;
		const struct numbers line = numbers_of(reader, field.bytes);
		const struct given_frame *function =
			table_find(&reader->functions, key_number(line.of[LINE_FUNCTION]));
		require(reader, function || !line.of[LINE_FUNCTION], "a function is missing");
		if (!function || !*function->name)
			continue;
		struct given_frame frame = *function;
		frame.line = (uint32_t)line.of[LINE_NUMBER];
		VECTOR_PUSH(&aggregate->frames, frame);
		require(reader, ++location.frame_count <= MAX_INLINE_DEPTH,
			"a location has more than 1,024 inlined functions");
	}
	require(reader, table_insert(&reader->locations, key_number(numbers.of[LOCATION_ID])),
		"two locations have one id");
	VECTOR_PUSH(&aggregate->locations, location);
}

static void read_label(struct reader *reader, struct span message, struct aggregate_stack *stack)
{
	const struct numbers label = numbers_of(reader, message);
	const char *key = string_at(reader, label.of[LABEL_KEY]);
	if (label.of[LABEL_TEXT] && strcmp(key, "comm") == 0)
		stack->comm = string_at(reader, label.of[LABEL_TEXT]);
	else if (!label.of[LABEL_TEXT] && strcmp(key, "pid") == 0)
		stack->pid = (uint32_t)label.of[LABEL_NUMBER];
	else if (!label.of[LABEL_TEXT] && strcmp(key, "tid") == 0)
		stack->tid = (uint32_t)label.of[LABEL_NUMBER];
}

/* A sample's locations or its values, which may be packed or come one by one. */
static void read_list(struct reader *reader, const struct field *field)
{
	struct cursor list = cursor_over(field->bytes, false);
	while (!reader->fault && cursor_left(&list)) {
		const uint64_t number = cursor_varint(&list);
		if (field->number == SAMPLE_LOCATIONS) {
			const uint32_t index = table_index(&reader->locations, key_number(number));
			require(reader, index != TABLE_NONE, "a location is missing");
			VECTOR_PUSH(&reader->aggregate->steps, index);
		} else {
			require(reader, number <= INT64_MAX,
				"it has negative values, as a difference of two profiles does");
			require(reader, reader->values.count < reader->types.columns.count,
				"a sample has too many values");
			VECTOR_PUSH(&reader->values, number);
		}
	}
	require(reader, !list.overrun, "a sample is malformed");
}

static void read_sample(struct reader *reader, struct span message)
{
	struct aggregate *aggregate = reader->aggregate;
	/* The first mapping is the main program's. */
	const char *program = aggregate->mappings.count ? aggregate->mappings.items[0].path : "";
	struct aggregate_stack stack = { (uint32_t)aggregate->steps.count, 0, NO_TASK, NO_TASK,
					 *program ? basename(program) : "pprof" };
	reader->values.count = 0;
	struct cursor c = cursor_over(message, false);
	for (struct field field; message_next(&c, &field);) {
		if (field.number == SAMPLE_LABEL)
			read_label(reader, field.bytes, &stack);
		else if (field.number < SAMPLE_LABEL)
			read_list(reader, &field);
	}
	require(reader, !c.overrun, "a sample is malformed");
	require(reader, reader->values.count == reader->types.columns.count,
		"a sample has too few values");
	if (reader->fault)
		return;
	stack.depth = (uint32_t)aggregate->steps.count - stack.first;
	aggregate->has_callers |= stack.depth > 1;
	VECTOR_PUSH(&aggregate->stacks, stack);
	sample_types_add_values(&reader->types, reader->values.items, aggregate);
}

static void read_field(struct reader *reader, const struct field *field)
{
	struct recording *recording = reader->recording;
	switch (field->number) {
	case PROFILE_STRING:
		VECTOR_PUSH(&reader->aggregate->strings,
			    must_strndup(field->bytes.size ? (const char *)field->bytes.data : "",
					 field->bytes.size));
		break;
	case PROFILE_SAMPLE_TYPE:
		VECTOR_PUSH(&reader->types.columns,
			    (struct column){ .type = read_type(reader, field->bytes) });
		break;
	case PROFILE_PERIOD_TYPE:
		reader->types.period_type = read_type(reader, field->bytes);
		break;
	case PROFILE_PERIOD:
		reader->types.period = field->value;
		break;
	case PROFILE_TIME:
		recording->host.wall_time = field->value;
		break;
	case PROFILE_DURATION:
		recording->has_end = true;
		recording->end.time = field->value;
		break;
	case PROFILE_COMMENT:
		if (field->wire == WIRE_NUMBER &&
		    strcmp(string_at(reader, field->value), INCOMPLETE_NOTE) == 0)
			recording_damaged(recording, "it was made from an incomplete recording");
		break;
	case PROFILE_FUNCTION:
		read_function(reader, field->bytes);
		break;
	case PROFILE_MAPPING:
		read_mapping(reader, field->bytes);
		break;
	case PROFILE_LOCATION:
		read_location(reader, field->bytes);
		break;
	case PROFILE_SAMPLE:
		read_sample(reader, field->bytes);
		break;
	default:
		break;
	}
}

/* Fields come in any order, so each pass takes those that need only what earlier passes read. */
enum pass { PASS_STRINGS, PASS_DEFINITIONS, PASS_LOCATIONS, PASS_SAMPLES };

static enum pass pass_of(uint64_t field)
{
	return field == PROFILE_STRING	 ? PASS_STRINGS :
	       field == PROFILE_LOCATION ? PASS_LOCATIONS :
	       field == PROFILE_SAMPLE	 ? PASS_SAMPLES :
					   PASS_DEFINITIONS;
}

static void read_pass(struct reader *reader, enum pass pass)
{
	const struct aggregate *aggregate = reader->aggregate;
	struct cursor c = cursor_over(buffer_span(&reader->message), false);
	size_t count = 0;
	for (struct field field; !reader->fault && message_next(&c, &field);) {
		count++;
		if (pass_of(field.number) == pass)
			read_field(reader, &field);
		require(reader,
			MAX(count, MAX(aggregate->samples.count, aggregate->frames.count)) <=
				MAX_ENTRIES,
			"it has more than the limit of 16,777,216 entries");
	}
	require(reader, !c.overrun, "it is cut short or malformed");
}

static struct error *read_profile(struct source *source, struct feed *feed)
{
	struct recording *recording = feed->recording;
	CLEANUP(reader_deinit) struct reader reader = { .recording = recording,
							.aggregate = &recording->aggregate };
	table_init(&reader.functions, sizeof(struct given_frame));
	table_init(&reader.mappings, 0);
	table_init(&reader.locations, 0);
	/* Only a build id makes a file of this machine count. */
	recording->identifies_files = recording->tracks_mappings = true;
	TRY(load(source, &reader.message));
	read_pass(&reader, PASS_STRINGS);
	read_pass(&reader, PASS_DEFINITIONS);
	read_pass(&reader, PASS_LOCATIONS);
	TRY(sample_types_add_events(&reader.types, recording));
	read_pass(&reader, PASS_SAMPLES);
	if (reader.fault)
		return error_new("cannot read %s as a pprof profile: %s", source->name,
				 reader.fault);
	sample_types_count(&reader.types, recording);
	return NULL;
}

const struct input_format pprof_format = {
	.name = "pprof", .has_magic = is_profile, .read = read_profile, .is_aggregate = true
};
