#include "convert/model/jit.h"

#include <ctype.h>

#include "libutil/binary/perf_map.h"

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

struct addition {
	struct jits *jits;
	struct jit_map *map;
	uint64_t written_by;
};

static void add_line(void *context, const struct perf_map_line *line)
{
	const struct addition *to = context;
	struct jit_symbol symbol = { .start = line->start,
				     .size = line->size,
				     .name = must_strdup(line->name),
				     .written_by = to->written_by };
	symbol.replaces = replaces_known_code(to->jits, to->map, &symbol);
	range_map_insert(&to->map->code,
			 (struct range){ symbol.start, range_end(symbol.start, symbol.size), NULL,
					 to->jits->symbols.count });
	VECTOR_PUSH(&to->jits->symbols, symbol);
	to->map->has_lines = true;
}

void jits_add_lines(struct jits *jits, struct jit_map *map, struct span lines, uint64_t written_by)
{
	perf_map_parse(lines, add_line, &(struct addition){ jits, map, written_by });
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
