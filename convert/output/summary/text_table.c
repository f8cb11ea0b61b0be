#include "convert/output/summary/text_table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "libutil/text.h"

#define GAP 2
#define DEFAULT_COLUMNS 80
#define NARROWEST_NAME 12
/* In a pipe, a longer name overflows its column, so as not to push out the next in every row. */
#define WIDEST_PADDED 80

struct terminal terminal_of(struct outbuf *outbuf)
{
	if (!isatty(outbuf->file->fd))
		return (struct terminal){ .outbuf = outbuf };
	struct winsize size = { 0 };
	ioctl(outbuf->file->fd, TIOCGWINSZ, &size);
	const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
	return (struct terminal){ outbuf, size.ws_col ? size.ws_col : DEFAULT_COLUMNS,
				  !(no_colour && *no_colour) &&
					  !(kind && strcmp(kind, "dumb") == 0) };
}

static void set_tone(const struct terminal *terminal, enum tone from, enum tone to)
{
	static const int codes[] = { [TONE_PLAIN] = 0, [TONE_BOLD] = 1,	 [TONE_FAINT] = 2,
				     [TONE_RED] = 31,  [TONE_BLUE] = 34, [TONE_YELLOW] = 33 };
	if (terminal->has_colour && from != to)
		buffer_printf(&terminal->outbuf->bytes, "\033[%dm", codes[to]);
}

/* Takes `text`. */
static char *made_printable(char *text)
{
	CLEANUP(freep) char *raw = text;
	return text_printable(raw);
}

void terminal_say(const struct terminal *terminal, enum tone tone, const char *format, ...)
{
	CLEANUP(freep) char *text = made_printable(FORMATTED(format));
	struct buffer *out = &terminal->outbuf->bytes;
	set_tone(terminal, TONE_PLAIN, tone);
	size_t column = 0;
	for (char *rest = text; rest;) {
		const char *word = strsep(&rest, " ");
		const size_t width = text_width(word);
		if (word != text) {
			const bool wraps =
				terminal->columns && column + 1 + width > terminal->columns;
			buffer_put_text(out, wraps ? "\n  " : " ");
			column = wraps ? GAP : column + 1;
		}
		text_put_shortened(out, word,
				   terminal->columns > GAP ? terminal->columns - GAP : SIZE_MAX);
		column += width;
	}
	set_tone(terminal, tone, TONE_PLAIN);
	buffer_put_u8(out, '\n');
}

void text_table_init(struct text_table *table, size_t number_columns, const char *const *headings)
{
	*table = (struct text_table){ .number_columns = number_columns, .tone = TONE_BOLD };
	for (; headings[table->column_count]; table->column_count++)
		text_table_cell(table, "%s", headings[table->column_count]);
	table->tone = TONE_PLAIN;
}

void text_table_cell(struct text_table *table, const char *format, ...)
{
	VECTOR_PUSH(&table->cells,
		    (struct text_cell){ made_printable(FORMATTED(format)), table->tone });
}

void text_table_end_row(struct text_table *table)
{
	while (table->cells.count % table->column_count)
		text_table_cell(table, "%s", "");
}

void text_table_more(struct text_table *table, size_t count)
{
	if (!count)
		return;
	table->tone = TONE_FAINT;
	for (size_t i = 0; i < table->number_columns; i++)
		text_table_cell(table, "%s", "");
	text_table_cell(table, "(%zu more)", count);
	text_table_end_row(table);
}

static void measure(const struct text_table *table, const struct terminal *terminal, size_t *widths)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		size_t *width = &widths[i % table->column_count];
		const size_t wanted = text_width(table->cells.items[i].text);
		if (terminal->columns)
			*width = MAX(*width, MIN(wanted, terminal->columns));
		else if (wanted <= WIDEST_PADDED)
			*width = MAX(*width, wanted);
	}
	size_t total = 0;
	for (size_t column = 0; column < table->column_count; column++)
		total += widths[column] + (column ? GAP : 1);
	for (; terminal->columns && total > terminal->columns; total--) {
		/* The first name matters most, so the others give way sooner. */
		size_t widest = table->number_columns;
		for (size_t column = widest + 1; column < table->column_count; column++) {
			if (widths[column] > NARROWEST_NAME &&
			    widths[column] * (widest == table->number_columns ? 2 : 1) >
				    widths[widest])
				widest = column;
		}
		if (widest == table->column_count || widths[widest] <= NARROWEST_NAME)
			break;
		widths[widest]--;
	}
}

static void write_row(const struct text_table *table, const struct terminal *terminal,
		      const struct text_cell *cells, const size_t *widths)
{
	struct buffer *out = &terminal->outbuf->bytes;
	size_t pending = 1;
	for (size_t column = 0; column < table->column_count; column++) {
		CLEANUP(buffer_deinit) struct buffer text = { 0 };
		text_put_shortened(&text, cells[column].text,
				   terminal->columns ? widths[column] : SIZE_MAX);
		const size_t padding =
			widths[column] - MIN(text_width(buffer_text(&text)), widths[column]);
		const bool is_number = column < table->number_columns;
		pending += is_number ? padding : 0;
		if (text.size) {
			buffer_printf(out, "%*s", (int)pending, "");
			pending = 0;
			set_tone(terminal, TONE_PLAIN, cells[column].tone);
			buffer_put_span(out, buffer_span(&text));
			set_tone(terminal, cells[column].tone, TONE_PLAIN);
		}
		pending += GAP + (is_number ? 0 : padding);
	}
	buffer_put_u8(out, '\n');
	outbuf_drain(terminal->outbuf);
}

void text_table_finish(struct text_table *table, const struct terminal *terminal)
{
	size_t widths[TEXT_TABLE_MAX_COLUMNS] = { 0 };
	measure(table, terminal, widths);
	buffer_put_u8(&terminal->outbuf->bytes, '\n');
	for (size_t i = 0; i < table->cells.count; i += table->column_count)
		write_row(table, terminal, &table->cells.items[i], widths);
	VECTOR_FOR_EACH (cell, &table->cells)
		free(cell->text);
	VECTOR_FREE(&table->cells);
}
