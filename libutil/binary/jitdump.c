#include "libutil/binary/jitdump.h"

#define MAGIC 0x4a695444
#define V8_PADDING 0xdeadbeef
#define FLAG_COUNTS_CYCLES 1
/* V8 and LLVM count lines as if an ELF header stood before the code, as perf once put one there. */
#define LINE_SHIFT 0x40
#define ROW_SIZE 16
#define V8_SPOILT_SIZE 16
#define SAME_FILE "\xff"

bool jitdump_parse_header(struct span bytes, struct jitdump_header *out)
{
	struct cursor c = cursor_over(bytes, false);
	const uint32_t magic = cursor_u32(&c), version = cursor_u32(&c);
	out->size = cursor_u32(&c);
	out->machine = cursor_u32(&c);
	out->is_v8 = cursor_u32(&c) == V8_PADDING;
	out->pid = cursor_u32(&c);
	cursor_skip(&c, sizeof(uint64_t));
	out->counts_cycles = cursor_u64(&c) & FLAG_COUNTS_CYCLES;
	/* The specification says 2, and perf and every writer 1. */
	return !c.overrun && magic == MAGIC && version <= 2 && out->size >= JITDUMP_HEADER_SIZE;
}

bool jitdump_parse_prefix(struct span record, struct jitdump_prefix *out)
{
	struct cursor c = cursor_over(record, false);
	out->type = cursor_u32(&c);
	out->size = cursor_u32(&c);
	out->time = cursor_u64(&c);
	return !c.overrun && out->size >= JITDUMP_PREFIX_SIZE;
}

static struct cursor body_of(struct span record)
{
	struct cursor c = cursor_over(record, false);
	cursor_skip(&c, JITDUMP_PREFIX_SIZE);
	return c;
}

bool jitdump_parse_place(struct span record, struct jitdump_place *out)
{
	struct jitdump_prefix prefix;
	if (!jitdump_parse_prefix(record, &prefix) || prefix.type > JITDUMP_MOVE)
		return false;
	struct cursor c = body_of(record);
	out->pid = cursor_u32(&c);
	cursor_skip(&c, sizeof(uint32_t) + sizeof(uint64_t));
	out->moved_from = prefix.type == JITDUMP_MOVE ? cursor_u64(&c) : 0;
	out->address = cursor_u64(&c);
	out->size = cursor_u64(&c);
	cursor_skip(&c, sizeof(uint64_t));
	out->name = prefix.type == JITDUMP_LOAD ? cursor_string(&c) : "";
	return !c.overrun && out->size;
}

/* Writers follow perf, which wants .eh_frame before its header, and not the specification. */
static struct span eh_frame_of(struct span record)
{
	struct cursor c = body_of(record);
	const uint64_t size = cursor_u64(&c), header_size = cursor_u64(&c);
	cursor_skip(&c, sizeof(uint64_t));
	return cursor_bytes(&c, size > header_size ? size - header_size : 0);
}

/*
 * Node.js 20 may write each row's file from memory that it has freed, which spoils its first bytes.
 * A function's name ends in " FILE:LINE:COLUMN", and the record's size tells if all rows have that
 * file. The caller frees it; NULL if they do not.
 */
static char *only_script(const char *name, uint64_t count, size_t rows_size)
{
	const char *end = strrchr(name, ':');
	end = end ? memrchr(name, ':', (size_t)(end - name)) : NULL;
	for (const char *space = name; end && count && count < rows_size &&
				       (space = strchr(space + 1, ' ')) && space < end;) {
		const size_t length = (size_t)(end - space - 1);
		if (ALIGN_UP(count * (ROW_SIZE + length + 1), sizeof(uint64_t)) == rows_size)
			return must_strndup(space + 1, length);
	}
	return NULL;
}

/* NULL if it makes no sense. */
static const char *read_v8_file(struct cursor *c, const char *script)
{
	if (!script) {
		const char *file = cursor_string(c);
		const bool is_path =
			*file == '/' || starts_with(file, "node:") || starts_with(file, "file:");
		return is_path && strlen(file) > 1 ? file : NULL;
	}
	const struct span bytes = cursor_bytes(c, strlen(script) + 1);
	const size_t spoilt = MIN(bytes.size, V8_SPOILT_SIZE);
	return memcmp(bytes.data + spoilt, script + spoilt, bytes.size - spoilt) == 0 ? script :
											NULL;
}

/* False if they are not all there. */
static bool put_rows(const struct jitdump_header *header, struct span record,
		     const struct jitdump_place *load, struct buffer *out)
{
	struct cursor c = body_of(record);
	if (cursor_u64(&c) != load->address)
		return false;
	uint64_t count = cursor_u64(&c);
	CLEANUP(freep)
	char *script = header->is_v8 ? only_script(load->name, count, cursor_left(&c)) : NULL;
	struct cursor first = c;
	const uint64_t shift =
		header->is_v8 || cursor_u64(&first) == load->address + LINE_SHIFT ? LINE_SHIFT : 0;
	for (struct jit_row before = { 0 }; count && !c.overrun; count--) {
		struct jit_row row = { .offset = cursor_u64(&c) - load->address - shift };
		row.line = cursor_u32(&c);
		cursor_skip(&c, sizeof(uint32_t));
		row.file = header->is_v8 ? read_v8_file(&c, script) : cursor_string(&c);
		if (!row.file)
			return false;
		if (strcmp(row.file, SAME_FILE) == 0 && before.file)
			row.file = before.file;
		if (!*row.file)
			row = (struct jit_row){ row.offset, 0, before.file };
		if (row.offset < load->size && row.file) {
			jit_code_put_row(out, &row, &before);
			before = row;
		}
	}
	return !c.overrun;
}

bool jitdump_describe(const struct jitdump_header *header, const struct jitdump_records *records,
		      size_t limit, struct buffer *out)
{
	struct jitdump_place load;
	if (!jitdump_parse_place(records->load, &load) || !*load.name)
		return false;
	out->size = 0;
	jit_code_put_head(out, load.name, eh_frame_of(records->unwinding));
	if (out->size > limit) {
		out->size = 0;
		jit_code_put_head(out, load.name, (struct span){ 0 });
	}
	/* Of a part of the rows, the last would claim the rest of the code. */
	const size_t without_rows = out->size;
	if (!put_rows(header, records->lines, &load, out) || out->size > limit)
		out->size = without_rows;
	return out->size <= limit;
}
