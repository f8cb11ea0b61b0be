#include "convert/catalog/build_names.h"

#include "convert/catalog/inlined_names.h"
#include "convert/catalog/owners.h"
#include "convert/dwarf/die_names.h"
#include "convert/elf/demangle.h"

struct symbol_names {
	const struct definition *definition;
	struct owners folded; /* Empty unless there are several. */
};

struct build_names {
	struct build_extension extension;
	struct build *build;
	struct definitions definitions;
	struct table symbols; /* struct symbol_names, by the symbol's pointer. */
	struct table inlined; /* Definitions, by the origin's DIE or Go's name; NULL for none. */
	struct inlined_names inlined_names;
	struct source_frames scratch;
};

static void destroy(struct build_extension *extension)
{
	struct build_names *names = CONTAINER_OF(extension, struct build_names, extension);
	for (uint32_t i = 0; i < names->symbols.count; i++)
		owners_deinit(&((struct symbol_names *)table_value(&names->symbols, i))->folded);
	table_deinit(&names->symbols);
	table_deinit(&names->inlined);
	inlined_names_deinit(&names->inlined_names);
	definitions_deinit(&names->definitions);
	VECTOR_FREE(&names->scratch.list);
	free(names);
}

/* Units in different folders reach one header by different paths. */
static char *plain_path(const char *folder, const char *file)
{
	CLEANUP(freep) char *path =
		*file == '/' || !folder ? must_strdup(file) : must_format("%s/%s", folder, file);
	struct buffer plain = { 0 };
	char *rest;
	for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
		const char *last = plain.size ? strrchr(buffer_text(&plain), '/') : NULL;
		if (strcmp(part, "..") == 0 && last && strcmp(last, "/..") != 0)
			plain.size = (size_t)((const uint8_t *)last - plain.data);
		else if (strcmp(part, ".") != 0)
			buffer_printf(&plain, "/%s", part);
	}
	return buffer_text(&plain);
}

static void describe(struct definitions *definitions, struct definition *definition)
{
	struct build *build = CONTAINER_OF(definitions, struct build_names, definitions)->build;
	struct origin *origin = &definition->origin;
	struct source_function source = definition->source;
	if (!source.unit && definition->address && build_debug_info(build))
		source = debug_info_function(build->debug_info, definition->address);
	const char *name = source.unit ? die_name(&source.die) : NULL;
	if (name && name_is_rust(definition->symbol) && strpbrk(name, "{<"))
		origin->parameters = must_strdup(strpbrk(name, "{<"));
	const char *folder = NULL;
	const struct source_line at =
		source.unit ? debug_info_declaration(build->debug_info, source, &folder) :
			      (struct source_line){ 0 };
	if (at.file && at.line) {
		origin->file = plain_path(folder, at.file);
		origin->line = at.line;
	} else if (definition->address) {
		const char *file = elf_symbols_file(build_symbols(build), definition->address);
		origin->file = file ? must_strdup(file) : NULL;
		origin->has_twin = elf_symbols_has_twin(build_symbols(build), definition->symbol,
							definition->address);
	}
}

static struct build_names *names_of(struct build *build)
{
	if (build->names)
		return CONTAINER_OF(build->names, struct build_names, extension);
	struct build_names *names = must_calloc(1, sizeof(*names));
	names->extension.destroy = destroy;
	names->build = build;
	definitions_init(&names->definitions);
	names->definitions.describe = describe;
	table_init(&names->symbols, sizeof(struct symbol_names));
	table_init(&names->inlined, sizeof(struct definition *));
	build->names = &names->extension;
	return names;
}

/* A Go name has its package's path, and so stands for one function, inlined or not. */
static const struct definition *name_go_function(struct build_names *names, const char *name)
{
	const struct definition **known =
		table_ensure(&names->inlined, key_number((uintptr_t)name));
	if (!*known)
		*known = definitions_intern(&names->definitions,
					    (struct sighting){ .symbol = name, .name = name });
	return *known;
}

/* Valid until the next call. */
static const struct symbol_names *name_symbol(struct build *build, const struct symbol *symbol)
{
	struct build_names *names = names_of(build);
	struct symbol_names *known = table_ensure(&names->symbols, key_number((uintptr_t)symbol));
	if (known->definition)
		return known;
	struct go_function function;
	if (build_go_function(build, symbol->start, &function)) {
		known->definition = name_go_function(names, function.name);
		return known;
	}
	struct owners owners = owners_of(build, symbol);
	CLEANUP(freep) char *several = owners.list.count > 1 ? owners_name(&owners) : NULL;
	/* A function has a stub in each of the PLT's sections. */
	const bool is_placed = !elf_symbols_is_stub(&build->symbols, symbol);
	known->definition = definitions_intern(
		&names->definitions, (struct sighting){ .symbol = owners.list.items[0].symbol,
							.name = several,
							.address = is_placed ? symbol->start : 0 });
	if (several)
		known->folded = owners;
	else
		owners_deinit(&owners);
	return known;
}

static struct owner *chosen_owner(const struct symbol_names *known, uint32_t choice)
{
	return choice && choice <= known->folded.list.count ?
		       &known->folded.list.items[choice - 1] :
		       NULL;
}

struct named_code build_function_at(struct build *build, struct code_address at)
{
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), at.address);
	if (!symbol)
		return (struct named_code){ 0 };
	const struct symbol_names *known = name_symbol(build, symbol);
	struct named_code code = { known->definition, at.address - symbol->start,
				   known->folded.list.count };
	const struct owner *owner = chosen_owner(known, at.choice);
	if (owner) {
		code.definition = definitions_intern(&names_of(build)->definitions,
						     (struct sighting){ .symbol = owner->symbol,
									.address = symbol->start,
									.source = owner->source });
		code.is_folded = false;
	}
	return code;
}

uint32_t build_choose(struct build *build, uint64_t address, struct build *caller_build,
		      uint64_t caller)
{
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), address);
	const struct named_code calling =
		build_function_at(caller_build, (struct code_address){ caller, 0 });
	/* The calls that DWARF shows in folded code are those of only one of its functions. */
	if (!symbol || calling.is_folded || !build_debug_info(caller_build))
		return 0;
	struct source_frames *frames = &names_of(build)->scratch;
	debug_info_frames(caller_build->debug_info,
			  (struct frame_query){ .address = caller,
						.symbol_start = calling.definition ?
									caller - calling.offset :
									0 },
			  frames);
	struct source_function callee =
		folded_code_callee(frames->list.items[frames->list.count - 1].function, caller + 1);
	const struct owners *folded = &name_symbol(build, symbol)->folded;
	struct owner *owner = callee.unit ? owners_find(folded, &callee.die) : NULL;
	if (!owner)
		return 0;
	if (!owner->source.unit && build_debug_info(build))
		owner->source = build_codeless_function(build, die_symbol(&callee.die));
	return (uint32_t)(owner - folded->list.items) + 1;
}

static const struct definition *name_inlined(struct build_names *names, struct source_function call,
					     size_t depth, bool with_lines)
{
	const struct key key = key_number((uintptr_t)die_origin(&call.die).addr);
	const struct definition *const *known = table_find(&names->inlined, key);
	if (known)
		return *known;
	CLEANUP(freep) char *symbol =
		inlined_names_symbol(&names->inlined_names, names->build, call, depth);
	/* Outputs without lines show inlined functions by name alone, so their files stay unread.
	 */
	struct sighting sighting = { .symbol = symbol };
	if (with_lines)
		sighting.source = call;
	const struct definition *definition =
		symbol ? definitions_intern(&names->definitions, sighting) : NULL;
	*(const struct definition **)table_ensure(&names->inlined, key) = definition;
	return definition;
}

/* False if the code is folded, and the lines of the function that ran are not known. */
static bool make_query(struct build *build, struct code_address at, struct frame_query *query)
{
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), at.address);
	query->address = at.address;
	query->symbol_start = symbol ? symbol->start : 0;
	const struct symbol_names *known =
		symbol && build->path ? name_symbol(build, symbol) : NULL;
	if (!known || !known->folded.list.count || known->folded.share_source)
		return true;
	const struct owner *owner = chosen_owner(known, at.choice);
	if (owner)
		query->chosen = owner->source;
	return query->chosen.unit;
}

static void add_go_frames(struct build *build, const struct go_function *function, uint64_t address,
			  bool with_lines, struct code_frames *out)
{
	for (struct go_source source = { .call = address };;) {
		source = go_source_at(build->go_table, function, source.call);
		struct code_frame frame = { 0 };
		if (source.inlined)
			frame.definition = name_go_function(names_of(build), source.inlined);
		if (with_lines)
			frame.at = (struct source_line){ source.file, source.line };
		VECTOR_PUSH(&out->list, frame);
		if (!source.inlined)
			return;
	}
}

void build_frames_at(struct build *build, struct code_address at, bool with_lines,
		     struct code_frames *out)
{
	struct build_names *names = names_of(build);
	struct frame_query query = { .with_lines = with_lines };
	out->list.count = 0;
	struct go_function function;
	if (build_go_function(build, at.address, &function)) {
		add_go_frames(build, &function, at.address, with_lines, out);
		return;
	}
	if (!build_debug_info(build) || !make_query(build, at, &query)) {
		VECTOR_PUSH(&out->list, (struct code_frame){ 0 });
		return;
	}
	debug_info_frames(build->debug_info, query, &names->scratch);
	size_t depth = names->scratch.list.count;
	VECTOR_FOR_EACH (frame, &names->scratch.list) {
		const struct definition *definition =
			--depth ? name_inlined(names, frame->function, depth, with_lines) : NULL;
		/* A name may be in a file that is missing; the call then counts for its caller. */
		if (definition || !depth)
			VECTOR_PUSH(&out->list, (struct code_frame){ definition, frame->at });
	}
}
