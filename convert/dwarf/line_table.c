#include "convert/dwarf/line_table.h"

#include <dwarf.h>

#include "libutil/cursor.h"

struct reader {
	const struct line_source *source;
	struct line_table *table;
	struct cursor c;
	bool has_long_offsets;
	uint8_t step_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t first_special;
	struct span operand_counts;
};

static uint64_t read_offset(struct reader *reader)
{
	return reader->has_long_offsets ? cursor_u64(&reader->c) : cursor_u32(&reader->c);
}

static uint64_t read_signed(struct cursor *c)
{
	const size_t before = c->pos;
	const uint64_t value = cursor_varint(c);
	const size_t bits = 7 * (c->pos - before);
	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static const char *string_at(struct span strings, uint64_t offset)
{
	struct cursor c = cursor_over(strings, false);
	cursor_seek(&c, offset);
	const char *text = cursor_string(&c);
	return c.overrun ? NULL : text;
}

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_field(struct reader *reader, uint64_t form)
{
	const struct line_source *source = reader->source;
	struct cursor *c = &reader->c;
	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = cursor_string(c) };
	case DW_FORM_line_strp:
		return (struct field){ .text = string_at(source->line_strings,
							 read_offset(reader)) };
	case DW_FORM_strp:
		return (struct field){ .text = string_at(source->strings, read_offset(reader)) };
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return (struct field){ .text = string_at(source->shared_strings,
							 read_offset(reader)) };
	case DW_FORM_udata:
		return (struct field){ .number = cursor_varint(c) };
	case DW_FORM_data1:
		return (struct field){ .number = cursor_u8(c) };
	case DW_FORM_data2:
		return (struct field){ .number = cursor_u16(c) };
	case DW_FORM_data4:
		return (struct field){ .number = cursor_u32(c) };
	case DW_FORM_data8:
		return (struct field){ .number = cursor_u64(c) };
	case DW_FORM_data16:
		cursor_skip(c, 16);
		break;
	case DW_FORM_block:
		cursor_skip(c, cursor_varint(c));
		break;
	default:
		c->overrun = true;
	}
	return (struct field){ 0 };
}

/* In DWARF 5 a list says what fields its entries have. */
static void read_described_list(struct reader *reader, bool of_files)
{
	struct cursor *c = &reader->c;
	const uint8_t field_count = cursor_u8(c);
	const struct cursor format = *c;
	for (int i = 0; i < 2 * field_count; i++)
		cursor_varint(c);
	for (uint64_t left = cursor_varint(c); left && field_count && !c->overrun; left--) {
		struct line_file entry = { 0 };
		struct cursor fields = format;
		for (int i = 0; i < field_count; i++) {
			const uint64_t meaning = cursor_varint(&fields);
			const struct field field = read_field(reader, cursor_varint(&fields));
			if (meaning == DW_LNCT_path)
				entry.name = field.text;
			else if (meaning == DW_LNCT_directory_index)
				entry.folder = field.number;
		}
		if (of_files)
			VECTOR_PUSH(&reader->table->files, entry);
		else
			VECTOR_PUSH(&reader->table->folders, entry.name);
	}
}

/* Before DWARF 5 both lists count from 1. */
static void read_plain_lists(struct reader *reader)
{
	struct line_table *table = reader->table;
	struct cursor *c = &reader->c;
	VECTOR_PUSH(&table->folders, reader->source->folder);
	for (const char *name; *(name = cursor_string(c));)
		VECTOR_PUSH(&table->folders, name);
	VECTOR_PUSH(&table->files, (struct line_file){ 0 });
	for (const char *name; *(name = cursor_string(c));) {
		VECTOR_PUSH(&table->files, (struct line_file){ name, cursor_varint(c), NULL });
		cursor_varint(c); /* Its time and its size. */
		cursor_varint(c);
	}
}

/* Leaves the cursor at the first instruction. */
static bool read_header(struct reader *reader)
{
	struct cursor *c = &reader->c;
	uint64_t size = cursor_u32(c);
	reader->has_long_offsets = size == UINT32_MAX;
	if (reader->has_long_offsets)
		size = cursor_u64(c);
	*c = cursor_over(cursor_bytes(c, size), c->swapped);
	const uint16_t version = cursor_u16(c);
	cursor_skip(c, version >= 5 ? 2 : 0); /* The sizes of an address and a segment. */
	const uint64_t header_size = read_offset(reader);
	struct cursor program = *c;
	cursor_skip(&program, header_size);
	reader->step_size = cursor_u8(c);
	cursor_skip(c, version >= 4 ? 2 : 1); /* Operations in an instruction, and is_stmt. */
	reader->line_base = (int8_t)cursor_u8(c);
	reader->line_range = cursor_u8(c);
	reader->first_special = cursor_u8(c);
	if (version < 2 || version > 5 || !reader->line_range || !reader->first_special)
		return false;
	reader->operand_counts = cursor_bytes(c, reader->first_special - 1U);
	if (version < 5) {
		read_plain_lists(reader);
	} else {
		read_described_list(reader, false);
		read_described_list(reader, true);
	}
	const bool is_sound = !c->overrun;
	*c = program;
	return is_sound;
}

enum effect { EFFECT_NONE, EFFECT_ROW, EFFECT_END };

static enum effect run_extended(struct cursor *c, struct line_row *row)
{
	struct cursor operands = cursor_over(cursor_bytes(c, cursor_varint(c)), c->swapped);
	const uint8_t opcode = cursor_u8(&operands);
	if (opcode == DW_LNE_set_address)
		row->address = cursor_left(&operands) == sizeof(uint32_t) ? cursor_u32(&operands) :
									    cursor_u64(&operands);
	return opcode == DW_LNE_end_sequence ? EFFECT_END : EFFECT_NONE;
}

static enum effect run_instruction(struct reader *reader, struct line_row *row)
{
	struct cursor *c = &reader->c;
	const uint8_t opcode = cursor_u8(c);
	const uint64_t step = reader->step_size;
	if (opcode >= reader->first_special) {
		const unsigned special = opcode - reader->first_special;
		row->address += step * (special / reader->line_range);
		row->line += (uint32_t)reader->line_base + special % reader->line_range;
		return EFFECT_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(c, row);
	case DW_LNS_copy:
		return EFFECT_ROW;
	case DW_LNS_advance_pc:
		row->address += step * cursor_varint(c);
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)read_signed(c);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)cursor_varint(c);
		break;
	case DW_LNS_const_add_pc:
		row->address += step * ((255U - reader->first_special) / reader->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(c);
		break;
	default:
		for (int i = 0; i < reader->operand_counts.data[opcode - 1]; i++)
			cursor_varint(c);
	}
	return EFFECT_NONE;
}

/* A sequence of dropped code starts at 0, or at -1 and then wraps around. */
static bool is_live(const struct line_row *rows, size_t count, uint64_t lowest_code)
{
	for (size_t i = 1; i < count; i++) {
		if (rows[i].address < rows[i - 1].address)
			return false;
	}
	return rows->address >= lowest_code;
}

void line_table_read(struct line_table *table, const struct line_source *source)
{
	struct reader reader = { .source = source,
				 .table = table,
				 .c = cursor_over(source->program, source->is_swapped) };
	if (!read_header(&reader))
		return;
	const struct line_row initial = { .file = 1, .line = 1 };
	struct line_row row = initial;
	size_t first = 0;
	while (cursor_left(&reader.c) && !reader.c.overrun) {
		const enum effect effect = run_instruction(&reader, &row);
		if (effect)
			VECTOR_PUSH(&table->rows, row);
		if (effect != EFFECT_END)
			continue;
		const struct line_sequence sequence = { first, table->rows.count - first };
		if (is_live(table->rows.items + first, sequence.count, source->lowest_code)) {
			intervals_add(&table->ranges, table->rows.items[first].address, row.address,
				      table->sequences.count);
			VECTOR_PUSH(&table->sequences, sequence);
			first = table->rows.count;
		}
		table->rows.count = first;
		row = initial;
	}
}

void line_table_deinit(struct line_table *table)
{
	VECTOR_FOR_EACH (file, &table->files)
		free(file->path);
	VECTOR_FREE(&table->files);
	VECTOR_FREE(&table->folders);
	VECTOR_FREE(&table->rows);
	VECTOR_FREE(&table->sequences);
	intervals_deinit(&table->ranges);
}

const struct line_row *line_table_row(const struct line_table *table, const struct interval *range,
				      uint64_t address)
{
	const struct line_sequence *sequence = &table->sequences.items[range->value];
	const struct line_row *row = table->rows.items + sequence->first;
	for (size_t left = sequence->count; left > 1; left -= left / 2)
		row += row[left / 2].address <= address ? left / 2 : 0;
	return row;
}

const char *line_table_path(struct line_table *table, uint64_t number)
{
	struct line_file *file = number < table->files.count ? &table->files.items[number] : NULL;
	if (!file || !file->name)
		return NULL;
	const char *folder =
		file->folder < table->folders.count ? table->folders.items[file->folder] : NULL;
	if (*file->name == '/' || !folder)
		return file->name;
	if (!file->path)
		file->path = must_format("%s/%s", folder, file->name);
	return file->path;
}
