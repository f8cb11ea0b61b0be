#include "record/capture/runtimes/python/code.h"

#include "libutil/cursor.h"
#include "record/capture/runtimes/python/lines.h"
#include "record/capture/runtimes/python/objects.h"
#include "record/capture/runtimes/python/qualname.h"

/* Past this, all is forgotten. */
#define MAX_WEIGHT (8 * MIB)
/* A function with a longer table gets no lines. */
#define MAX_LINE_TABLE (256 * KIB)
#define USES_A_FULL_CHECK 16

void python_codes_init(struct python_codes *codes)
{
	*codes = (struct python_codes){ 0 };
	table_init(&codes->known, sizeof(struct python_code *));
}

static void forget_all(struct python_codes *codes)
{
	for (uint32_t i = 0; i < codes->known.count; i++) {
		struct python_code *code = table_pointer_at(&codes->known, i);
		buffer_deinit(&code->name);
		buffer_deinit(&code->file);
		buffer_deinit(&code->lines);
		free(code);
	}
	table_clear(&codes->known);
	codes->weight = 0;
}

void python_codes_deinit(struct python_codes *codes)
{
	forget_all(codes);
	table_deinit(&codes->known);
	VECTOR_FREE(&codes->used);
	VECTOR_FREE(&codes->ranges);
	buffer_deinit(&codes->scratch);
}

void python_codes_begin(struct python_codes *codes)
{
	if (codes->weight > MAX_WEIGHT)
		forget_all(codes);
	codes->read_number++;
	codes->used.count = codes->searched = 0;
}

struct python_code *python_codes_use(struct python_codes *codes, const struct remote *remote,
				     uint64_t address, uint64_t frame)
{
	struct python_code **slot =
		table_ensure(&codes->known, key_pair(remote->process.serial, address));
	if (!*slot) {
		*slot = must_calloc(1, sizeof(**slot));
		codes->weight += sizeof(**slot);
	}
	struct python_code *code = *slot;
	if (code->read_number != codes->read_number) {
		code->address = address;
		code->frame = frame;
		code->read_number = codes->read_number;
		code->number = 0;
		VECTOR_PUSH(&codes->used, code);
	}
	return code;
}

static size_t weight_of(const struct python_code *code)
{
	return code->name.capacity + code->file.capacity + code->lines.capacity;
}

/* All of an object but its reference counts. */
static void add_witness(struct remote *remote, struct python_code *code, uint64_t object,
			size_t size)
{
	const size_t counts = remote->process.layout->object_type;
	const struct memory_range range = { object + counts, size - counts };
	uint8_t bytes[MAX_OBJECT_SIZE + MAX_CHARACTERS * sizeof(uint32_t)];
	remote_copy(remote, range.address, bytes, range.size);
	code->witnesses[code->witness_count++] =
		(struct witness){ range, key_bytes(bytes, range.size, 0).low };
}

static void read_code(struct python_codes *codes, struct remote *remote, struct python_code *code)
{
	const struct python_layout *layout = remote->process.layout;
	const uint64_t name = remote_u64(remote, code->address + layout->code_name);
	const uint64_t file = remote_u64(remote, code->address + layout->code_file);
	remote->has_failed |= !python_is_a(remote, code->address, "code");
	code->name.size = code->file.size = code->lines.size = code->witness_count = 0;
	code->last_offset = 0;
	code->first_line = remote_u32(remote, code->address + layout->code_first_line);
	const size_t name_size = python_read_text(remote, name, &code->name);
	const size_t file_size = python_read_text(remote, file, &code->file);
	/* What would not fit in any cache must not be held at all. */
	python_read_bytes(remote, remote_u64(remote, code->address + layout->code_lines),
			  codes->weight < 2 * MAX_WEIGHT ? MAX_LINE_TABLE : 0, &code->lines);
	if (remote->has_failed)
		return;
	add_witness(remote, code, code->address, layout->code_size);
	/* Later versions number their code objects, so that no two are alike. */
	if (layout->minor < 12) {
		add_witness(remote, code, name, name_size);
		add_witness(remote, code, file, file_size);
	}
	if (remote->has_failed)
		code->witness_count = 0;
	else if (layout->function_qualname)
		python_qualify(remote, code->frame, &code->name);
	code->is_transient =
		strchr(buffer_text(&code->name), '<') || *buffer_text(&code->file) == '<';
}

/* Code that is compiled over and over can come back alike in every pointer, with another name. */
static size_t count_to_ask(const struct python_codes *codes, struct python_code *code)
{
	const bool asks_all = codes->has_met_lookalike ||
			      code->use_count++ % USES_A_FULL_CHECK == 0 || code->is_transient;
	return asks_all ? code->witness_count : MIN(code->witness_count, 1);
}

/* Takes the bytes of its witnesses from `seen`. */
static bool is_unchanged(struct python_codes *codes, const struct python_code *code,
			 struct cursor *seen)
{
	bool is_same = code->asked_count;
	for (size_t i = 0; i < code->asked_count; i++) {
		const struct span bytes = cursor_bytes(seen, code->witnesses[i].range.size);
		const bool differs =
			key_bytes(bytes.data, bytes.size, 0).low != code->witnesses[i].digest;
		codes->has_met_lookalike |= differs && i && is_same && !seen->overrun;
		is_same &= !differs;
	}
	return is_same;
}

void python_codes_update(struct python_codes *codes, struct remote *remote)
{
	size_t total = 0;
	codes->ranges.count = 0;
	VECTOR_FOR_EACH (used, &codes->used) {
		struct python_code *code = *used;
		code->asked_count = count_to_ask(codes, code);
		for (size_t i = 0; i < code->asked_count; i++) {
			VECTOR_PUSH(&codes->ranges, code->witnesses[i].range);
			total += code->witnesses[i].range.size;
		}
	}
	uint8_t *bytes = buffer_reserve(&codes->scratch, total);
	total = remote_gather(remote, codes->ranges.items, codes->ranges.count, bytes);
	struct cursor seen = cursor_over((struct span){ bytes, total }, false);
	VECTOR_FOR_EACH (code, &codes->used) {
		if (is_unchanged(codes, *code, &seen))
			continue;
		const size_t before = weight_of(*code);
		read_code(codes, remote, *code);
		codes->weight += weight_of(*code) - before;
	}
}

uint32_t python_code_line(struct python_codes *codes, struct python_code *code, unsigned minor,
			  uint64_t offset)
{
	if (code->last_offset == offset + 1)
		return code->last_line;
	codes->searched += code->lines.size;
	if (codes->searched > MAX_WEIGHT)
		return 0;
	code->last_offset = offset + 1;
	code->last_line =
		python_line_at(minor, buffer_span(&code->lines), code->first_line, offset);
	return code->last_line;
}
