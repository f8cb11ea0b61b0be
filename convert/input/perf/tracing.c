/* The tracepoint formats that perf carries in TRACING_DATA. */
#include <endian.h>
#include <inttypes.h>

#include "convert/input/perf/reader.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
#define MAX_NAME_LENGTH 256
#define USUAL_PAGE_SIZE 4096
/* perf has no use for it, but fails on an empty one. */
#define PAGE_HEADER                                                \
	"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" \
	"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"

void perf_tracing_add_name(struct table *names, uint64_t config, char *name)
{
	if (names->count >= MAX_EVENTS || table_find(names, key_number(config)))
		free(name);
	else
		table_set_pointer(names, key_number(config), name);
}

/* A format starts "name: NAME\nID: NUMBER\n". */
static void read_format(const char *system, struct span format, struct table *names)
{
	CLEANUP(freep) char *text = must_strndup((const char *)format.data,
						 MIN(format.size, 2 * (size_t)MAX_NAME_LENGTH));
	const char *id = strstr(text, "\nID: ");
	if (!id || !starts_with(text, "name: "))
		return;
	const char *name = text + strlen("name: ");
	perf_tracing_add_name(
		names, strtoull(id + strlen("\nID: "), NULL, 10),
		must_format("%.*s:%.*s", MAX_NAME_LENGTH, system, (int)(id - name), name));
}

static void read_formats(struct cursor *c, const char *system, struct table *names)
{
	for (uint32_t count = cursor_u32(c); count && !c->overrun; count--)
		read_format(system, cursor_bytes(c, cursor_u64(c)), names);
}

bool perf_tracing_read_names(struct span body, struct table *names)
{
	struct cursor c = cursor_over(body, false);
	const struct span magic = cursor_bytes(&c, strlen(TRACING_MAGIC));
	if (c.overrun || memcmp(magic.data, TRACING_MAGIC, magic.size) != 0)
		return false;
	cursor_string(&c); /* The version. */
	c.swapped = cursor_u8(&c) != (BYTE_ORDER == BIG_ENDIAN);
	cursor_skip(&c, sizeof(uint8_t) + sizeof(uint32_t));
	for (int header = 0; header < 2; header++) {
		cursor_string(&c);
		cursor_skip(&c, cursor_u64(&c));
	}
	read_formats(&c, "ftrace", names);
	for (uint32_t count = cursor_u32(&c); count && !c.overrun; count--)
		read_formats(&c, cursor_string(&c), names);
	return !c.overrun;
}

static void put_sized(struct buffer *out, const char *text)
{
	buffer_put_u64(out, strlen(text));
	buffer_put_text(out, text);
}

static void put_bare_format(struct buffer *out, uint64_t id)
{
	CLEANUP(freep) char *format = must_format(
		"name: id_%" PRIu64 "\nID: %" PRIu64 "\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n\n"
		"print fmt: \"\"\n",
		id, id);
	put_sized(out, format);
}

void perf_tracing_put_bare(struct buffer *out, const struct event_table *events)
{
	buffer_put_string(out, TRACING_MAGIC "0.5");
	buffer_put_u8(out, BYTE_ORDER == BIG_ENDIAN);
	buffer_put_u8(out, sizeof(uint64_t));
	buffer_put_u32(out, USUAL_PAGE_SIZE);
	buffer_put_string(out, "header_page");
	put_sized(out, PAGE_HEADER);
	buffer_put_string(out, "header_event");
	buffer_put_u64(out, 0);
	buffer_put_u32(out, 0); /* ftrace's formats. */

	CLEANUP(buffer_deinit) struct buffer formats = { 0 };
	uint32_t count = 0;
	VECTOR_FOR_EACH (event, &events->list) {
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT) {
			put_bare_format(&formats, (*event)->attr.config);
			count++;
		}
	}
	buffer_put_u32(out, 1);
	buffer_put_string(out, "unknown");
	buffer_put_u32(out, count);
	buffer_put_span(out, buffer_span(&formats));
	buffer_put_u32(out, 0); /* kallsyms. */
	buffer_put_u32(out, 0); /* printk's formats. */
}
