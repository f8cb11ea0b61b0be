#include "record/capture/runtimes/python/lines.h"

#include "libutil/cursor.h"

#define NO_LINE (-128)

/* The forms of an entry from 3.11, as InternalDocs/code_objects.md has them. */
enum { FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG, FORM_NO_LOCATION };

/* 3.9: pairs of steps, in bytes and in lines, each to the start of the next line. */
static uint32_t line_by_starts(struct cursor *c, uint32_t line, uint64_t offset)
{
	for (uint64_t start = 0; cursor_left(c);) {
		start += cursor_u8(c);
		if (start > offset)
			break;
		line += (uint32_t)(int8_t)cursor_u8(c);
	}
	return line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static uint32_t line_by_ranges(struct cursor *c, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; cursor_left(c);) {
		end += cursor_u8(c);
		const int8_t step = (int8_t)cursor_u8(c);
		line += step == NO_LINE ? 0 : (uint32_t)step;
		if (end > offset)
			return line;
	}
	return 0;
}

/* Six bits a byte, lowest first; the lowest bit of all is the sign. */
static uint32_t read_step(struct cursor *c)
{
	uint32_t value = 0;
	for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(c);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11. Only an entry's first byte has its top bit set, so columns need no decoding. */
static uint32_t line_by_locations(struct cursor *c, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; cursor_left(c);) {
		const unsigned byte = cursor_u8(c), form = byte >> 3 & 0xf;
		if (!(byte & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_step(c);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LOCATION)
			line += form - FORM_ONE_LINE;
		end += sizeof(uint16_t) * ((byte & 7) + 1);
		if (end > offset)
			return line;
	}
	return 0;
}

uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, uint64_t offset)
{
	struct cursor c = cursor_over(table, false);
	return minor == 9  ? line_by_starts(&c, first_line, offset) :
	       minor == 10 ? line_by_ranges(&c, first_line, offset) :
			     line_by_locations(&c, first_line, offset);
}
