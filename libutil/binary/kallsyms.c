#include "libutil/binary/kallsyms.h"

#include <ctype.h>
#include <sys/mman.h>

#include "libutil/os/io.h"
#include "libutil/parse.h"

#define MAX_FILE_SIZE (256 * MIB)
/* Far longer than any kernel function. */
#define MAX_SYMBOL_SIZE (256 * KIB)

bool kallsyms_parse_line(char *line, struct kallsyms_line *out)
{
	if (!parse_hex_field(&line, &out->address) || !*line || !isblank((unsigned char)line[1]))
		return false;
	out->type = (char)tolower((unsigned char)*line);
	char *name = parse_trim(line + 1);
	const size_t length = strcspn(name, " \t");
	char *module = name + length + strspn(name + length, " \t");
	const bool has_module = *module == '[' && ends_with(module, "]");
	/* The module moves up behind the name, where kallsyms_module() finds it. */
	name[-1] = has_module ? '[' : ' ';
	if (has_module) {
		module[strlen(module) - 1] = '\0';
		memmove(name + length + 1, module + 1, strlen(module + 1) + 1);
	}
	name[length] = '\0';
	out->name = name;
	out->module = has_module ? name + length + 1 : NULL;
	return length > 0;
}

const char *kallsyms_module(const struct symbol *symbol)
{
	return symbol->name[-1] == '[' ? symbol->name + strlen(symbol->name) + 1 : NULL;
}

static bool is_function(const struct kallsyms_line *line)
{
	if (line->type != 't' && line->type != 'w')
		return false;
	if (line->module &&
	    (strcmp(line->module, "bpf") == 0 || starts_with(line->module, "__builtin__")))
		return false;
	return *line->name != '$' && strcmp(line->name, "_etext") != 0 &&
	       strcmp(line->name, "_einittext") != 0;
}

/* Marks of where a section starts share their address with its first function. */
static bool is_section_mark(const char *name)
{
	return strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0 ||
	       strcmp(name, "_sinittext") == 0 || ends_with(name, "_text_start") ||
	       ends_with(name, "_text_end");
}

static bool has_function(const struct kallsyms_line *line, const struct kallsyms_line *end)
{
	while (line < end && (!is_function(line) || is_section_mark(line->name)))
		line++;
	return line < end;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct kallsyms_line *a = left, *b = right;
	return COMPARE(a->address, b->address);
}

void kallsyms_parse(struct kallsyms *kallsyms)
{
	VECTOR(struct kallsyms_line) lines = { 0 };
	bool is_sorted = true;
	char *rest = buffer_text(&kallsyms->text);
	for (char *end = rest; (end = strchr(end, '\r'));)
		*end++ = '\n';
	for (char *text; (text = parse_line(&rest));) {
		struct kallsyms_line line;
		if (!kallsyms_parse_line(text, &line))
			continue;
		kallsyms->line_count++;
		if (!line.module && strcmp(line.name, "_text") == 0)
			kallsyms->text_address = line.address;
		if (!line.module && strcmp(line.name, "_stext") == 0)
			kallsyms->stext_address = line.address;
		is_sorted &= !lines.count || lines.items[lines.count - 1].address <= line.address;
		if (line.address)
			VECTOR_PUSH(&lines, line);
	}
	if (!is_sorted)
		VECTOR_SORT(&lines, compare_addresses);

	for (size_t first = 0, next = 0; first < lines.count; first = next) {
		const uint64_t start = lines.items[first].address;
		while (next < lines.count && lines.items[next].address == start)
			next++;
		const bool drops_marks =
			next - first > 1 && has_function(&lines.items[first], &lines.items[next]);
		const uint64_t room =
			next < lines.count ? lines.items[next].address - start : UINT64_MAX;
		for (const struct kallsyms_line *line = &lines.items[first];
		     line < &lines.items[next]; line++) {
			if (!is_function(line) || (drops_marks && is_section_mark(line->name)))
				continue;
			/* With nothing close behind it, a function ends with its page. */
			const uint64_t size =
				room <= MAX_SYMBOL_SIZE ? room : 4 * KIB - start % (4 * KIB);
			symtab_add(&kallsyms->symtab, (struct symbol){ .start = start,
								       .name = line->name,
								       .size = (uint32_t)size });
		}
	}
	VECTOR_FREE(&lines);
	symtab_arrange(&kallsyms->symtab);
}

struct error *kallsyms_load(struct kallsyms *kallsyms, const char *path)
{
	TRY(io_read_file(path, MAX_FILE_SIZE, &kallsyms->text));
	kallsyms_parse(kallsyms);
	return NULL;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
	if (kallsyms->cache.data)
		munmap((void *)kallsyms->cache.data, kallsyms->cache.size);
	buffer_deinit(&kallsyms->text);
	symtab_deinit(&kallsyms->symtab);
	*kallsyms = (struct kallsyms){ 0 };
}
