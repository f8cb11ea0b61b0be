#include "convert/model/jit.h"

#include <ctype.h>

#include "libutil/buffer.h"
#include "libutil/parse.h"

#define TAG_DEFERRED UINT32_C(0x80000000)

void jits_deinit(struct jits *jits)
{
	VECTOR_FOR_EACH (map, &jits->maps) {
		range_map_clear(&(*map)->code);
		free(*map);
	}
	VECTOR_FREE(&jits->maps);
	VECTOR_FOR_EACH (symbol, &jits->symbols)
		free(symbol->name);
	VECTOR_FREE(&jits->symbols);
}

struct jit_map *jits_add_map(struct jits *jits, const struct jit_map *parent)
{
	struct jit_map *map = must_calloc(1, sizeof(*map));
	map->index = (uint32_t)jits->maps.count;
	if (parent) {
		range_map_copy(&map->code, &parent->code);
		map->has_lines = parent->has_lines;
	}
	VECTOR_PUSH(&jits->maps, map);
	return map;
}

/* Lines read together cannot be told apart in time, so among them the last simply wins. */
static bool replaces_known_code(const struct jits *jits, const struct jit_map *map,
				const struct jit_symbol *symbol)
{
	const uint64_t end = range_end(symbol->start, symbol->size);
	for (const struct range *range = range_map_next(&map->code, symbol->start);
	     range && range->start < end; range = range_map_next(&map->code, range->end)) {
		const struct jit_symbol *earlier = &jits->symbols.items[range->value];
		if (earlier->written_by == symbol->written_by ?
			    earlier->replaces :
			    strcmp(earlier->name, symbol->name) != 0)
			return true;
	}
	return false;
}

void jits_add_lines(struct jits *jits, struct jit_map *map, struct span lines, uint64_t written_by)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	buffer_put_span(&text, lines);
	/* A last line with no end may be half written, and half a name is a wrong one. */
	while (text.size && text.data[text.size - 1] != '\n')
		text.size--;
	for (size_t i = 0; i < text.size; i++)
		text.data[i] = text.data[i] ? text.data[i] : ' ';
	char *rest = buffer_text(&text);
	for (char *line; (line = parse_line(&rest));) {
		struct jit_symbol symbol = { .written_by = written_by };
		if (!parse_hex_field(&line, &symbol.start) ||
		    !parse_hex_field(&line, &symbol.size) || !*parse_trim(line))
			continue;
		symbol.name = must_strdup(parse_trim(line));
		symbol.replaces = replaces_known_code(jits, map, &symbol);
		range_map_insert(&map->code,
				 (struct range){ symbol.start, range_end(symbol.start, symbol.size),
						 NULL, jits->symbols.count });
		VECTOR_PUSH(&jits->symbols, symbol);
		map->has_lines = true;
	}
}

uint32_t jits_tag(const struct jits *jits, struct jit_map *map, uint64_t address, uint64_t time)
{
	const struct range *range = range_map_find(&map->code, address);
	if (!range)
		return TAG_DEFERRED | map->index;
	const struct jit_symbol *symbol = &jits->symbols.items[range->value];
	return symbol->replaces && time < symbol->written_by ? 0 : (uint32_t)range->value + 1;
}

const struct jit_symbol *jits_symbol(const struct jits *jits, uint32_t tag, uint64_t address)
{
	if (!(tag & TAG_DEFERRED))
		return tag ? &jits->symbols.items[tag - 1] : NULL;
	const struct range *range =
		range_map_find(&jits->maps.items[tag & ~TAG_DEFERRED]->code, address);
	const struct jit_symbol *symbol = range ? &jits->symbols.items[range->value] : NULL;
	return symbol && !symbol->replaces ? symbol : NULL;
}

enum runtime runtime_of_path(const char *path)
{
	const char *name = basename(path);
	if (strcmp(name, "node") == 0 || strcmp(name, "nodejs") == 0 ||
	    starts_with(name, "libnode.so"))
		return RUNTIME_NODE;
	if (strcmp(name, "libjvm.so") == 0)
		return RUNTIME_JAVA;
	if (starts_with(name, "lib"))
		name += strlen("lib");
	const bool is_python =
		starts_with(name, "python") &&
		(!name[strlen("python")] || isdigit((unsigned char)name[strlen("python")]));
	return is_python ? RUNTIME_PYTHON : RUNTIME_NONE;
}
