#include "convert/model/jit.h"

#include <ctype.h>

#include "libutil/binary/perf_map.h"

#define TAG_DEFERRED UINT32_C(0x80000000)
/* Much more than the time between two of the recorder's polls. */
#define LATE (500 * NS_PER_MS)

void jits_deinit(struct jits *jits)
{
	VECTOR_FOR_EACH (map, &jits->maps) {
		range_map_clear(&(*map)->code);
		free(*map);
	}
	VECTOR_FREE(&jits->maps);
	VECTOR_FOR_EACH (symbol, &jits->symbols)
		jit_details_destroy(symbol->details);
	VECTOR_FREE(&jits->symbols);
	for (uint32_t i = 0; i < jits->names.count; i++)
		free(table_pointer_at(&jits->names, i));
	table_deinit(&jits->names);
}

struct jit_map *jits_add_map(struct jits *jits, const struct jit_map *parent)
{
	struct jit_map *map = must_calloc(1, sizeof(*map));
	map->index = (uint32_t)jits->maps.count;
	if (!jits->names.entry_size)
		table_init(&jits->names, sizeof(char *));
	if (parent) {
		range_map_copy(&map->code, &parent->code);
		map->has_lines = parent->has_lines;
	}
	VECTOR_PUSH(&jits->maps, map);
	return map;
}

static const char *intern_name(struct jits *jits, const char *name)
{
	char **known = table_ensure(&jits->names, key_text(name, 0));
	if (!*known)
		*known = must_strdup(name);
	return *known;
}

/* The code may have been there since `since`. */
static void add_symbol(struct jits *jits, struct jit_map *map, struct jit_symbol symbol,
		       uint64_t since)
{
	const uint64_t end = range_end(symbol.start, symbol.size);
	for (const struct range *range = range_map_next(&map->code, symbol.start);
	     range && range->start < end; range = range_map_next(&map->code, range->end)) {
		struct jit_symbol *earlier = &jits->symbols.items[range->value];
		const bool differs = earlier->name != symbol.name;
		/* Lines read together cannot be told apart in time, so the last simply wins. */
		const bool is_together =
			!symbol.is_logged && earlier->written_by == symbol.written_by;
		symbol.replaces |= is_together ? earlier->replaces : differs;
		symbol.follows_other |= symbol.replaces || earlier->follows_other;
		earlier->is_outdated |= differs && earlier->seen_until > since;
	}
	range_map_insert(&map->code,
			 (struct range){ symbol.start, end, NULL, jits->symbols.count });
	VECTOR_PUSH(&jits->symbols, symbol);
	map->has_lines = true;
}

/* A jitdump says more than a map. A repeat matters only as the new start of a symbol's samples. */
static bool adds_nothing(const struct jits *jits, struct jit_map *map,
			 const struct jit_symbol *line)
{
	const struct range *range = range_map_find(&map->code, line->start);
	const struct jit_symbol *known = range ? &jits->symbols.items[range->value] : NULL;
	if (!known || known->start != line->start || known->size != line->size ||
	    range->end - range->start != line->size || known->is_outdated)
		return false;
	return known->is_logged || (known->name == line->name && !known->seen_until);
}

struct addition {
	struct jits *jits;
	struct jit_map *map;
	uint64_t written_by;
};

static void add_line(void *context, const struct perf_map_line *line)
{
	const struct addition *to = context;
	const struct jit_symbol symbol = { .start = line->start,
					   .size = line->size,
					   .name = intern_name(to->jits, line->name),
					   .written_by = to->written_by };
	/* A JVM lists all that it has, and not since when; others add a line as they add code. */
	if (!adds_nothing(to->jits, to->map, &symbol))
		add_symbol(to->jits, to->map, symbol,
			   to->map->runtime == RUNTIME_JAVA ? 0 : UINT64_MAX);
}

void jits_add_lines(struct jits *jits, struct jit_map *map, struct span lines, uint64_t written_by)
{
	const bool had_lines = map->has_lines;
	perf_map_parse(lines, add_line, &(struct addition){ jits, map, written_by });
	if (!had_lines && map->has_lines)
		map->is_late = map->runtime == RUNTIME_JAVA ||
			       (map->first_asked && written_by > map->first_asked + LATE);
}

bool jits_add_code(struct jits *jits, struct jit_map *map, const struct note_record *note)
{
	struct jit_code code;
	if (!jit_code_parse(note->bytes, &code))
		return false;
	const struct jit_symbol symbol = {
		.start = note->ip,
		.size = note->sp,
		.name = intern_name(jits, code.name),
		.details = jit_details_create(&code, note->sp, (uint16_t)note->abi),
		.written_by = note->other_time,
		.is_logged = true,
	};
	add_symbol(jits, map, symbol, MIN(note->time, note->other_time) + 1);
	return true;
}

uint32_t jits_tag(struct jits *jits, struct jit_map *map, uint64_t address, uint64_t time)
{
	const struct range *range = range_map_find(&map->code, address);
	if (!range) {
		map->first_asked = map->first_asked ? map->first_asked : time + 1;
		return TAG_DEFERRED | map->index;
	}
	struct jit_symbol *symbol = &jits->symbols.items[range->value];
	if (symbol->replaces && time < symbol->written_by)
		return 0;
	symbol->seen_until = MAX(symbol->seen_until, time + 1);
	return (uint32_t)range->value + 1;
}

const struct jit_symbol *jits_symbol(const struct jits *jits, uint32_t tag, uint64_t address)
{
	if (!(tag & TAG_DEFERRED)) {
		const struct jit_symbol *symbol = tag ? &jits->symbols.items[tag - 1] : NULL;
		return symbol && !symbol->is_outdated ? symbol : NULL;
	}
	const struct range *range =
		range_map_find(&jits->maps.items[tag & ~TAG_DEFERRED]->code, address);
	const struct jit_symbol *symbol = range ? &jits->symbols.items[range->value] : NULL;
	return symbol && !symbol->follows_other ? symbol : NULL;
}

/* Symbols keep their order, so `numbers` becomes each one's new index, plus one. */
static void sweep_symbols(struct jits *jits, uint32_t *numbers)
{
	uint32_t kept = 0;
	for (size_t i = 0; i < jits->symbols.count; i++) {
		if (!numbers[i]) {
			jit_details_destroy(jits->symbols.items[i].details);
			continue;
		}
		jits->symbols.items[kept++] = jits->symbols.items[i];
		numbers[i] = kept;
	}
	jits->symbols.count = kept;
}

static void sweep_names(struct jits *jits)
{
	struct table old = jits->names;
	table_init(&jits->names, sizeof(char *));
	VECTOR_FOR_EACH (symbol, &jits->symbols) {
		const struct key key = key_text(symbol->name, 0);
		char **name = table_find(&old, key);
		if (*name)
			table_set_pointer(&jits->names, key, TAKE(*name));
	}
	for (uint32_t i = 0; i < old.count; i++)
		free(table_pointer_at(&old, i));
	table_deinit(&old);
}

static void sweep_maps(struct jits *jits)
{
	uint32_t kept = 0;
	VECTOR_FOR_EACH (item, &jits->maps) {
		struct jit_map *map = *item;
		if (!map->is_kept) {
			range_map_clear(&map->code);
			free(map);
			continue;
		}
		map->is_kept = false;
		map->samples = 0;
		map->index = kept;
		jits->maps.items[kept++] = map;
	}
	jits->maps.count = kept;
}

void jits_sweep(struct jits *jits)
{
	sweep_maps(jits);
	/* Numbering them anew takes a pass over all, which is worth it once many have been added.
	 */
	if (jits->symbols.count <= jits->swept_count + jits->swept_count / 4)
		return;
	CLEANUP(freep) uint32_t *numbers = must_calloc(jits->symbols.count, sizeof(*numbers));
	VECTOR_FOR_EACH (map, &jits->maps) {
		RANGE_MAP_FOR_EACH (range, &(*map)->code)
			numbers[range->value] = 1;
	}
	sweep_symbols(jits, numbers);
	sweep_names(jits);
	VECTOR_FOR_EACH (map, &jits->maps) {
		struct range_map code = { 0 };
		RANGE_MAP_FOR_EACH (range, &(*map)->code)
			range_map_insert(&code, (struct range){ range->start, range->end, NULL,
								numbers[range->value] - 1 });
		range_map_clear(&(*map)->code);
		(*map)->code = code;
	}
	jits->swept_count = jits->symbols.count;
}

void jits_add_tallies(struct jits *jits, const struct jits *more)
{
	VECTOR_FOR_EACH (map, &more->maps) {
		struct jit_map *tally = NULL;
		VECTOR_FOR_EACH (known, &jits->maps) {
			if ((*known)->runtime == (*map)->runtime &&
			    (*known)->has_lines == (*map)->has_lines &&
			    (*known)->is_late == (*map)->is_late)
				tally = *known;
		}
		if (!tally)
			tally = jits_add_map(jits, NULL);
		tally->runtime = (*map)->runtime;
		tally->has_lines = (*map)->has_lines;
		tally->is_late = (*map)->is_late;
		tally->samples += (*map)->samples;
	}
}

enum runtime runtime_of_path(const char *path)
{
	const char *name = basename(path);
	if (strcmp(name, "node") == 0 || strcmp(name, "nodejs") == 0 ||
	    starts_with(name, "libnode.so"))
		return RUNTIME_NODE;
	if (strcmp(name, "libcoreclr.so") == 0)
		return RUNTIME_DOTNET;
	if (strcmp(name, "libjvm.so") == 0)
		return RUNTIME_JAVA;
	if (starts_with(name, "lib"))
		name += strlen("lib");
	const bool is_python =
		starts_with(name, "python") &&
		(!name[strlen("python")] || isdigit((unsigned char)name[strlen("python")]));
	return is_python ? RUNTIME_PYTHON : RUNTIME_NONE;
}
