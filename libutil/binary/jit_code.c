#include "libutil/binary/jit_code.h"

bool jit_code_parse(struct span bytes, struct jit_code *out)
{
	struct cursor c = cursor_over(bytes, false);
	out->name = cursor_string(&c);
	out->eh_frame = cursor_bytes(&c, cursor_varint(&c));
	out->rows = cursor_rest(&c);
	return !c.overrun && *out->name;
}

bool jit_code_next_row(struct cursor *rows, struct jit_row *row)
{
	row->offset = cursor_varint(rows);
	row->line = (uint32_t)cursor_varint(rows);
	const char *file = cursor_string(rows);
	if (*file)
		row->file = file;
	return !rows->overrun && row->file;
}

void jit_code_put_head(struct buffer *out, const char *name, struct span eh_frame)
{
	buffer_put_string(out, name);
	buffer_put_varint(out, eh_frame.size);
	buffer_put_span(out, eh_frame);
}

void jit_code_put_row(struct buffer *out, const struct jit_row *row, const struct jit_row *before)
{
	buffer_put_varint(out, row->offset);
	buffer_put_varint(out, row->line);
	buffer_put_string(out,
			  before->file && strcmp(before->file, row->file) == 0 ? "" : row->file);
}
