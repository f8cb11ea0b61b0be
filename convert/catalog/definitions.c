#include "convert/catalog/definitions.h"

#include "convert/elf/demangle.h"

void definitions_init(struct definitions *definitions)
{
	table_init(&definitions->by_symbol, sizeof(struct definition *));
	table_init(&definitions->by_name, sizeof(struct definition *));
}

void definitions_deinit(struct definitions *definitions)
{
	for (uint32_t i = 0; i < definitions->by_name.count; i++) {
		struct definition *definition = table_pointer_at(&definitions->by_name, i);
		free(definition->name);
		free(definition);
	}
	table_deinit(&definitions->by_symbol);
	table_deinit(&definitions->by_name);
}

const struct definition *definitions_intern(struct definitions *definitions, const char *symbol)
{
	struct definition **known = table_ensure(&definitions->by_symbol, key_text(symbol, 0));
	if (*known)
		return *known;
	CLEANUP(freep) char *name = name_demangle(symbol);
	struct definition **named = table_ensure(&definitions->by_name, key_text(name, 0));
	if (!*named) {
		*named = must_calloc(1, sizeof(**named));
		(*named)->name = TAKE(name);
	}
	return *known = *named;
}
