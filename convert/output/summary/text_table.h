/*
 * text_table: aligned columns and wrapped sentences. Only on a terminal are long names shortened
 * to fit, and colours used. Cells may hold any bytes: they come out printable.
 */
#ifndef CONVERT_OUTPUT_SUMMARY_TEXT_TABLE_H
#define CONVERT_OUTPUT_SUMMARY_TEXT_TABLE_H

#include "convert/output/outbuf.h"

#define TEXT_TABLE_MAX_COLUMNS 8

enum tone { TONE_PLAIN, TONE_BOLD, TONE_FAINT, TONE_RED, TONE_BLUE, TONE_YELLOW };

struct terminal {
	struct outbuf *outbuf;
	size_t columns; /* 0 if the outbuf is no terminal. */
	bool has_colour;
};

struct terminal terminal_of(struct outbuf *outbuf);
/* One paragraph, wrapped on a terminal and a single line elsewhere. */
PRINTF_LIKE(3, 4)
void terminal_say(const struct terminal *terminal, enum tone tone, const char *format, ...);

struct text_cell {
	char *text;
	enum tone tone;
};

/* The first `number_columns` are set to the right, and the names after them to the left. */
struct text_table {
	size_t column_count;
	size_t number_columns;
	enum tone tone; /* Of the cells that are added next. */
	VECTOR(struct text_cell) cells;
};

#define HEADINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* `headings` ends with NULL, as HEADINGS() does. */
void text_table_init(struct text_table *table, size_t number_columns, const char *const *headings);
PRINTF_LIKE(2, 3) void text_table_cell(struct text_table *table, const char *format, ...);
/* Leaves the rest of the row empty. */
void text_table_end_row(struct text_table *table);
/* If `count` is not 0: a row for so many that are left out, and that have no sum. */
void text_table_more(struct text_table *table, size_t count);
/* Writes the table after an empty line, and frees it. */
void text_table_finish(struct text_table *table, const struct terminal *terminal);

#endif
