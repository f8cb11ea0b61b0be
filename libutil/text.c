#include "libutil/text.h"

#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

struct character {
	size_t length;
	wchar_t code;
	int columns; /* Negative if it cannot be shown. */
	bool valid;
};

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static struct character next_character(const char *bytes)
{
	const unsigned char first = (unsigned char)*bytes;
	if (first < 0x80)
		return (struct character){ 1, first, first >= ' ' && first != 0x7f ? 1 : -1, true };

	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_utf8_locale);
	const locale_t before = uselocale(utf8_locale);
	wchar_t code = 0;
	const size_t length = mbrtowc(&code, bytes, strnlen(bytes, 4), &(mbstate_t){ 0 });
	const int columns = wcwidth(code);
	uselocale(before);
	if (length > 4 || code > 0x10ffff)
		return (struct character){ 1, first, -1, false };
	return (struct character){ length, code, columns, true };
}

void text_put_printable(struct buffer *out, const char *bytes)
{
	while (*bytes) {
		const char *end = bytes;
		for (struct character c; (c = next_character(end)).columns >= 0;)
			end += c.length;
		buffer_put(out, bytes, (size_t)(end - bytes));
		if (*end)
			buffer_printf(out, "\\x%02x", (unsigned char)*end++);
		bytes = end;
	}
}

char *text_printable(const char *bytes)
{
	struct buffer out = { 0 };
	text_put_printable(&out, bytes);
	return buffer_text(&out);
}

void text_put_json(struct buffer *out, const char *bytes)
{
	buffer_put_u8(out, '"');
	while (*bytes) {
		const struct character c = next_character(bytes);
		if (!c.valid)
			buffer_printf(out, "\\\\x%02x", (unsigned)c.code);
		else if (c.code == '"' || c.code == '\\')
			buffer_printf(out, "\\%c", *bytes);
		else if (c.columns < 0 && c.code <= 0xffff)
			buffer_printf(out, "\\u%04x", (unsigned)c.code);
		else
			buffer_put(out, bytes, c.length);
		bytes += c.length;
	}
	buffer_put_u8(out, '"');
}

void text_put_shell_word(struct buffer *out, const char *word)
{
	if (*word && !word[strcspn(word, " \t\n!\"#$&'()*;<>?[\\]^`{|}~")]) {
		buffer_put_text(out, word);
		return;
	}
	buffer_put_u8(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_put_text(out, "'\\'");
		buffer_put_u8(out, (uint8_t)*word);
	}
	buffer_put_u8(out, '\'');
}

size_t text_width(const char *printable)
{
	size_t width = 0;
	while (*printable) {
		const struct character c = next_character(printable);
		width += (size_t)MAX(c.columns, 0);
		printable += c.length;
	}
	return width;
}

void text_put_shortened(struct buffer *out, const char *printable, size_t columns)
{
	static const char gap[] = "...";
	const size_t width = text_width(printable);
	if (width <= columns || columns <= strlen(gap)) {
		buffer_put_text(out, printable);
		return;
	}
	const size_t room = columns - strlen(gap);
	const char *slash = strrchr(printable, '/');
	const size_t last_part = slash ? text_width(slash) : room;
	const size_t head = last_part + room / 4 < room ? room - last_part : room / 2;
	const size_t tail_from = width - (room - head);
	bool gap_written = false;
	for (size_t column = 0; *printable;) {
		const struct character c = next_character(printable);
		const size_t next = column + (size_t)MAX(c.columns, 0);
		if (next <= head || column >= tail_from) {
			buffer_put(out, printable, c.length);
		} else if (!gap_written) {
			buffer_put_text(out, gap);
			gap_written = true;
		}
		column = next;
		printable += c.length;
	}
}

struct short_text text_count(uint64_t count)
{
	char digits[24];
	const int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct short_text result = { "" };
	char *out = result.text;
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

/* Three significant digits in the largest of four units, each a thousand times the last. */
static struct short_text in_units(uint64_t amount, const char *const units[4])
{
	double value = (double)amount;
	size_t unit = 0;
	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[unit]);
	return result;
}

struct short_text text_size(uint64_t bytes)
{
	return in_units(bytes, (const char *const[]){ "bytes", "kB", "MB", "GB" });
}

struct short_text text_duration(uint64_t ns)
{
	return in_units(ns, (const char *const[]){ "ns", "us", "ms", "s" });
}
