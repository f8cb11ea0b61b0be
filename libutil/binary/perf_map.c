#include "libutil/binary/perf_map.h"

#include "libutil/buffer.h"
#include "libutil/parse.h"

void perf_map_parse(struct span text, void (*take)(void *context, const struct perf_map_line *line),
		    void *context)
{
	CLEANUP(buffer_deinit) struct buffer copy = { 0 };
	buffer_put_span(&copy, text);
	/* A last line with no end may be half written, and half a name is a wrong one. */
	while (copy.size && copy.data[copy.size - 1] != '\n')
		copy.size--;
	for (size_t i = 0; i < copy.size; i++)
		copy.data[i] = copy.data[i] ? copy.data[i] : ' ';
	char *rest = buffer_text(&copy);
	for (char *field; (field = parse_line(&rest));) {
		struct perf_map_line line;
		if (!parse_hex_field(&field, &line.start) || !parse_hex_field(&field, &line.size))
			continue;
		line.name = parse_trim(field);
		if (*line.name)
			take(context, &line);
	}
}

bool perf_map_take_lines(struct cursor *text, size_t limit, struct span *lines)
{
	while (cursor_left(text)) {
		const uint8_t *start = text->data + text->pos;
		const uint8_t *end = memrchr(start, '\n', MIN(cursor_left(text), limit));
		if (end) {
			*lines = cursor_bytes(text, (size_t)(end + 1 - start));
			return true;
		}
		end = memchr(start, '\n', cursor_left(text));
		if (!end)
			break;
		cursor_skip(text, (size_t)(end + 1 - start));
	}
	return false;
}
