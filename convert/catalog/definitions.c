#include "convert/catalog/definitions.h"

#include <inttypes.h>

#include "convert/elf/demangle.h"

#define FOR_EACH_NAMESAKE(other, definition)                                                   \
	for (const struct definition *other = (definition)->namesake; (other) != (definition); \
	     (other) = (other)->namesake)

void definitions_init(struct definitions *definitions)
{
	table_init(&definitions->by_name, sizeof(struct definition *));
	definitions->describe = NULL;
}

static void definition_destroy(struct definition *definition)
{
	free(definition->name);
	free(definition->symbol);
	free(definition->origin.parameters);
	free(definition->origin.file);
	free(definition);
}

void definitions_deinit(struct definitions *definitions)
{
	for (uint32_t i = 0; i < definitions->by_name.count; i++) {
		struct definition *first = table_pointer_at(&definitions->by_name, i);
		for (struct definition *next = TAKE(first->namesake), *other; (other = next);) {
			next = other->namesake;
			definition_destroy(other);
		}
	}
	table_deinit(&definitions->by_name);
}

static void seek_origin(struct definitions *definitions, struct definition *definition)
{
	if (definition->has_origin)
		return;
	definition->has_origin = true;
	definition->origin.parameters = name_parameters(definition->symbol);
	if (definitions->describe)
		definitions->describe(definitions, definition);
}

static bool differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

static bool is_placed(const struct definition *definition)
{
	return definition->address || definition->source.unit;
}

/* Compilers name their copies of a mangled function with a suffix, as in .cold and .isra.0. */
static bool have_one_stem(const char *a, const char *b)
{
	const size_t length = name_stem_length(a);
	return length == name_stem_length(b) && memcmp(a, b, length) == 0;
}

static bool is_same_function(struct definitions *definitions, struct definition *a,
			     struct definition *b)
{
	const bool is_unique = name_is_unique(a->symbol) && name_is_unique(b->symbol);
	if (have_one_stem(a->symbol, b->symbol) && (is_unique || !is_placed(a) || !is_placed(b) ||
						    (a->address && a->address == b->address)))
		return true;
	seek_origin(definitions, a);
	seek_origin(definitions, b);
	if (differ(a->origin.parameters, b->origin.parameters))
		return false;
	/* What is left of C++ are the variants of a constructor or destructor. */
	if (is_unique && !name_is_rust(a->symbol))
		return true;
	if (a->origin.line && b->origin.line)
		return a->origin.line == b->origin.line && !differ(a->origin.file, b->origin.file);
	if (!a->address || !b->address)
		return true;
	return !is_unique && !a->origin.has_twin && !b->origin.has_twin &&
	       strcmp(a->symbol, b->symbol) != 0 && !differ(a->origin.file, b->origin.file);
}

/* A function that was only known by name takes its first copy's place, to tell it from a second. */
static void absorb(struct definition *known, struct definition *fresh)
{
	if (!known->address && fresh->address && !known->origin.line) {
		const struct definition before = *known;
		*known = *fresh;
		*fresh = before;
		/* Others point to the two names that it had. */
		fresh->name = known->name;
		fresh->symbol = known->symbol;
		known->name = before.name;
		known->symbol = before.symbol;
		known->namesake = before.namesake;
	}
	definition_destroy(fresh);
}

const struct definition *definitions_intern(struct definitions *definitions,
					    struct sighting sighting)
{
	struct definition *fresh = must_calloc(1, sizeof(*fresh));
	*fresh = (struct definition){ .name = sighting.name ? must_strdup(sighting.name) :
							      name_demangle(sighting.symbol),
				      .symbol = must_strdup(sighting.symbol),
				      .address = sighting.address,
				      .source = sighting.source,
				      .namesake = fresh };
	struct definition **ring = table_ensure(&definitions->by_name, key_text(fresh->name, 0));
	if (!*ring)
		return *ring = fresh;
	struct definition *known = *ring;
	for (;; known = known->namesake) {
		if (is_same_function(definitions, known, fresh)) {
			absorb(known, fresh);
			return known;
		}
		if (known->namesake == *ring)
			break;
	}
	fresh->namesake = *ring;
	return known->namesake = fresh;
}

/* The fewest last parts of `path` that `other` does not end with; all of it if it is the same. */
static const char *telling_end(const char *path, const char *other)
{
	const char *end = path + strlen(path), *other_end = other + strlen(other);
	while (end > path && other_end > other && end[-1] == other_end[-1]) {
		end--;
		other_end--;
	}
	if (end > path)
		end--;
	while (end > path && end[-1] != '/')
		end--;
	return end;
}

/* The source file, with its line if need be, that tells it from namesakes with its parameters. */
static char *place_of(const struct definition *definition)
{
	const struct origin *own = &definition->origin;
	const char *file = own->file ? basename(own->file) : NULL;
	bool has_rival = false, needs_line = false, needs_address = !file;
	FOR_EACH_NAMESAKE (other, definition) {
		if (differ(own->parameters, other->origin.parameters))
			continue;
		has_rival = true;
		if (!file || !other->origin.file)
			continue;
		if (differ(own->file, other->origin.file)) {
			const char *end = telling_end(own->file, other->origin.file);
			file = MIN(file, end);
		} else {
			needs_line = true;
			needs_address |= !own->line;
		}
	}
	if (!has_rival)
		return NULL;
	if (needs_address)
		return must_format("0x%" PRIx64, definition->address);
	return needs_line ? must_format("%s:%" PRIu32, file, own->line) : must_strdup(file);
}

char *definition_qualifier(const struct definition *definition)
{
	const char *parameters = NULL;
	FOR_EACH_NAMESAKE (other, definition) {
		if (differ(definition->origin.parameters, other->origin.parameters))
			parameters = definition->origin.parameters;
	}
	CLEANUP(freep) char *place = place_of(definition);
	if (parameters && place)
		return must_format("%s in %s", parameters, place);
	return parameters ? must_strdup(parameters) : TAKE(place);
}

char *qualified_name(const char *name, const char *qualifier)
{
	if (!qualifier)
		return must_strdup(name);
	return must_format(strchr("(<", *qualifier) ? "%s%s" : "%s (%s)", name, qualifier);
}
