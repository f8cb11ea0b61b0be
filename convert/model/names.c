#include "convert/model/names.h"

#include <inttypes.h>

#include "convert/elf/demangle.h"

struct frame_slice {
	uint32_t first;
	uint32_t count;
};

void names_init(struct names *names, struct model *model, bool with_lines)
{
	*names = (struct names){ .model = model, .with_lines = with_lines };
	table_init(&names->functions, sizeof(struct function));
	table_init(&names->by_symbol, sizeof(struct definition *));
	table_init(&names->of_symbol, sizeof(uint32_t));
	table_init(&names->chosen, sizeof(uint32_t));
	table_init(&names->frames_of, sizeof(struct frame_slice));
	table_init(&names->builds, sizeof(struct build *));
}

void names_deinit(struct names *names)
{
	table_deinit(&names->functions);
	table_deinit(&names->by_symbol);
	table_deinit(&names->of_symbol);
	table_deinit(&names->chosen);
	table_deinit(&names->frames_of);
	table_deinit(&names->builds);
	VECTOR_FREE(&names->function_of);
	VECTOR_FREE(&names->unnamed_of);
	VECTOR_FREE(&names->frames);
	VECTOR_FREE(&names->scratch.list);
}

/* The choice is made once, so that all of a binary's names come from one file. */
struct build *names_build_of(struct names *names, struct binary *binary)
{
	if (binary->kind != BINARY_FILE)
		return NULL;
	struct build **known = table_find(&names->builds, key_number(binary->index));
	if (known)
		return *known;
	finder_refresh(binary);
	struct build *build = finder_build(&names->model->finder, binary);
	table_set_pointer(&names->builds, key_number(binary->index), build);
	return build;
}

/* NULL unless the location is an address in a file that is at hand. */
static struct build *resolve(struct names *names, struct location location, struct code_address *at)
{
	struct build *build = names_build_of(names, location.binary);
	at->choice = tag_is_given(location.jit_tag) ? 0 : location.jit_tag;
	return build && elf_image_address(build->image, location.offset, &at->address) ? build :
											 NULL;
}

/* Two kernels share no addresses, and so no definitions. */
static struct definitions *fileless_definitions(struct names *names, const struct binary *binary)
{
	struct model *model = names->model;
	const char *release = model->recording->host.release;
	CLEANUP(freep) char *owner =
		binary_is_in_kernel(binary) ?
			must_format(
				"%s %s %s", binary->name, release ? release : "",
				build_id_hex(binary_recorded_id(&model->binaries, binary)).text) :
			NULL;
	return catalog_fileless(model->finder.catalog, owner ? owner : binary->name);
}

/* The address of `symbol` stands for it, so that each is looked up once. */
static const struct definition *define(struct names *names, const struct binary *binary,
				       const char *symbol, uint64_t address)
{
	const struct definition **known =
		table_ensure(&names->by_symbol, key_pair(binary->index, (uintptr_t)symbol));
	if (!*known)
		*known = definitions_intern(
			fileless_definitions(names, binary),
			(struct sighting){ .symbol = symbol, .address = address });
	return *known;
}

/* An address counts from the kernel's or the module's start, which holds from boot to boot. */
static struct named_code kernel_code_at(struct names *names, struct location location)
{
	struct model *model = names->model;
	struct named_code code = { 0 };
	const char *symbol =
		kernel_names_find(&model->kernel_names, &model->finder, model->kernel_anchor,
				  model->kernel, location.binary, location.offset, &code.offset);
	const uint64_t base = location.binary == model->kernel ?
				      model->kernel_anchor.address :
				      location.binary->first_mapping.start;
	if (symbol)
		code.definition = define(names, location.binary, symbol,
					 base ? location.offset - code.offset - base : 0);
	return code;
}

static const struct definition *define_given(struct names *names, const struct binary *binary,
					     const struct given_frame *frame)
{
	const struct definition **known =
		table_ensure(&names->by_symbol, key_pair(binary->index, (uintptr_t)frame));
	if (!*known)
		*known = definitions_intern(
			fileless_definitions(names, binary),
			(struct sighting){ .symbol = frame->symbol,
					   .name = strcmp(frame->name, frame->symbol) != 0 ?
							   frame->name :
							   NULL,
					   .address = frame->address });
	return *known;
}

/* None if it has none, or if a sum has the file itself: a function must not have two rows. */
static struct given_frames given_at(struct names *names, struct location location)
{
	struct code_address at;
	if (!tag_is_given(location.jit_tag))
		return (struct given_frames){ 0 };
	struct build *build = location.binary->is_settled ? resolve(names, location, &at) : NULL;
	if (build && build_function_at(build, at).definition)
		return (struct given_frames){ 0 };
	const struct given_frames given = given_frames_of(&names->model->given, location.jit_tag);
	return given.items->symbol ? given : (struct given_frames){ 0 };
}

struct named_code names_code_at(struct names *names, struct location location)
{
	const struct given_frames given = given_at(names, location);
	if (given.count)
		return (struct named_code){ .definition =
						    define_given(names, location.binary,
								 &given.items[given.count - 1]) };
	const struct binary *binary = location.binary;
	const struct jit_symbol *generated;
	const char *name;
	struct code_address at;
	struct build *build;
	switch (binary->kind) {
	case BINARY_FILE:
		build = resolve(names, location, &at);
		return build ? build_function_at(build, at) : (struct named_code){ 0 };
	case BINARY_KERNEL:
	case BINARY_MODULE:
		return kernel_code_at(names, location);
	case BINARY_ANONYMOUS:
		generated = jits_symbol(&names->model->jits, location.jit_tag, location.offset);
		if (!generated)
			return (struct named_code){ 0 };
		return (struct named_code){ .definition = define(names, binary, generated->name, 0),
					    .offset = location.offset - generated->start };
	case BINARY_INTERPRETED:
		name = interpreted_at(&names->model->interpreted, location.offset).name;
		return (struct named_code){ .definition =
						    name ? define(names, binary, name, 0) : NULL };
	case BINARY_GENERATED:
		return (struct named_code){ .definition = define(names, binary, binary->name, 0),
					    .offset =
						    location.offset - binary->first_mapping.start };
	default:
		return (struct named_code){ 0 };
	}
}

static uint32_t intern_function(struct names *names, struct binary *binary, struct named_code code)
{
	const uint32_t id = table_intern(&names->functions,
					 key_pair(binary->index, (uintptr_t)code.definition));
	struct function *function = table_value(&names->functions, id);
	if (function->definition)
		return id;
	const struct definition *definition =
		code.definition ? code.definition : define(names, binary, UNKNOWN_NAME, 0);
	*function = (struct function){ definition, definition->name,
				       code.definition ? definition->symbol : NULL, binary,
				       .is_folded = code.is_folded };
	names->has_folded |= code.is_folded;
	names->has_mangled |= name_is_mangled(definition->name);
	return id;
}

static uint32_t function_at(struct names *names, struct location location)
{
	return intern_function(names, location.binary, names_code_at(names, location));
}

/* Most locations share their symbol with an earlier one, and are spared the larger tables. */
static uint32_t find_function(struct names *names, struct location location)
{
	struct code_address at;
	struct build *build = location.jit_tag ? NULL : resolve(names, location, &at);
	if (!build)
		return function_at(names, location);
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), at.address);
	uint32_t *known = table_ensure(&names->of_symbol,
				       key_pair(location.binary->index, (uintptr_t)symbol));
	if (!*known)
		*known = function_at(names, location) + 1;
	return *known - 1;
}

uint32_t names_look_up_function(struct names *names, uint32_t location)
{
	while (names->function_of.count <= location)
		VECTOR_PUSH(&names->function_of, 0);
	const uint32_t id = find_function(names, model_location(names->model, location));
	names->function_of.items[location] = id + 1;
	return id;
}

static uint32_t find_unnamed(struct names *names, struct location place, uint32_t function)
{
	struct binary *binary = names_function(names, function)->binary;
	const struct given_frame *given =
		tag_is_given(place.jit_tag) ?
			given_frames_of(&names->model->given, place.jit_tag).items :
			NULL;
	struct code_address at;
	struct build *build = resolve(names, place, &at);
	const struct symbol *bounds = build ? build_bounds_at(build, at.address) : NULL;
	if (!bounds && !given)
		return function;
	const uint32_t id = table_intern(
		&names->functions,
		key_pair(binary->index, bounds ? (uintptr_t)bounds : (uintptr_t)given->name));
	struct function *shown = table_value(&names->functions, id);
	if (!shown->definition) {
		CLEANUP(freep) char *name =
			!bounds ?
				must_strdup(given->name) :
				must_format("%s+0x%" PRIx64, basename(binary->name), bounds->start);
		const struct definition *definition = definitions_intern(
			fileless_definitions(names, binary), (struct sighting){ .symbol = name });
		*shown = (struct function){ definition, definition->name, NULL, binary,
					    .is_unnamed = true };
	}
	return id;
}

uint32_t names_shown_function(struct names *names, uint32_t location, uint32_t function)
{
	if (names_function(names, function)->mangled)
		return function;
	while (names->unnamed_of.count <= location)
		VECTOR_PUSH(&names->unnamed_of, 0);
	if (!names->unnamed_of.items[location])
		names->unnamed_of.items[location] =
			find_unnamed(names, model_location(names->model, location), function) + 1;
	return names->unnamed_of.items[location] - 1;
}

/* In a file, what is shown depends on the address only through its symbol, or else its bounds. */
void names_move_extent(struct names *names, struct function_extent *extent,
		       struct location location)
{
	struct code_address at;
	if (location.binary == extent->binary && !location.jit_tag &&
	    elf_image_address(extent->image, location.offset, &at.address) &&
	    at.address >= extent->start && at.address < extent->end)
		return;
	const uint32_t function = find_function(names, location);
	const bool has_name = names_function(names, function)->mangled;
	*extent = (struct function_extent){
		.function = has_name ? function : find_unnamed(names, location, function)
	};
	struct build *build = location.jit_tag ? NULL : resolve(names, location, &at);
	if (!build)
		return;
	extent->binary = location.binary;
	extent->image = build->image;
	extent->start = at.address;
	extent->end = elf_symbols_next_edge(build_symbols(build), at.address);
	if (!has_name)
		extent->end = MIN(extent->end, symtab_next_edge(build_bounds(build), at.address));
}

uint32_t names_choose_folded(struct names *names, uint32_t location, uint32_t caller)
{
	uint32_t *known = table_ensure(&names->chosen, key_pair(location, caller));
	if (!*known) {
		struct location place = model_location(names->model, location);
		struct code_address at, call;
		struct build *build = resolve(names, place, &at);
		struct build *calling = resolve(names, model_location(names->model, caller), &call);
		place.jit_tag = build && calling ?
					build_choose(build, at.address, calling, call.address) :
					0;
		*known = model_location_id(names->model, place) + 1;
	}
	return *known - 1;
}

static struct jit_row generated_line(const struct names *names, struct location location)
{
	const struct jit_symbol *symbol =
		names->with_lines && location.binary->kind == BINARY_ANONYMOUS ?
			jits_symbol(&names->model->jits, location.jit_tag, location.offset) :
			NULL;
	return symbol ? jit_details_line(symbol->details, location.offset - symbol->start) :
			(struct jit_row){ 0 };
}

static struct frame_slice look_up_frames(struct names *names, uint32_t location)
{
	const uint32_t symbol = names_function_of(names, location);
	const struct location place = model_location(names->model, location);
	const struct kernel_names *kernel = &names->model->kernel_names;
	struct frame_slice slice = { (uint32_t)names->frames.count, 1 };
	const struct given_frames given = given_at(names, place);
	for (size_t i = 0; i < given.count; i++) {
		const struct given_frame *frame = &given.items[i];
		const struct named_code code = { .definition =
							 define_given(names, place.binary, frame) };
		const uint32_t function = intern_function(names, place.binary, code);
		VECTOR_PUSH(&names->frames,
			    (struct frame_name){ function, frame->line, frame->file });
	}
	if (given.count)
		return (struct frame_slice){ slice.first, (uint32_t)given.count };
	struct code_address at = { place.offset - kernel->vmlinux_shift, 0 };
	struct build *build =
		place.binary->kind == BINARY_KERNEL ? kernel->vmlinux : resolve(names, place, &at);
	if (!build) {
		const struct jit_row row = generated_line(names, place);
		struct frame_name frame = { symbol, row.line, row.file };
		if (place.binary->kind == BINARY_INTERPRETED && names->with_lines) {
			frame.file = interpreted_at(&names->model->interpreted, place.offset).file;
			frame.line = interpreted_line(place.offset);
		}
		VECTOR_PUSH(&names->frames, frame);
		return slice;
	}
	build_frames_at(build, at, names->with_lines, &names->scratch);
	slice.count = (uint32_t)names->scratch.list.count;
	VECTOR_FOR_EACH (frame, &names->scratch.list) {
		const struct named_code code = { .definition = frame->definition };
		const uint32_t function =
			code.definition ? intern_function(names, place.binary, code) : symbol;
		VECTOR_PUSH(&names->frames,
			    (struct frame_name){ function, frame->at.line, frame->at.file });
	}
	return slice;
}

struct frame_names names_frames_of(struct names *names, uint32_t location)
{
	struct frame_slice *slice = table_ensure(&names->frames_of, key_number(location));
	if (!slice->count)
		*slice = look_up_frames(names, location);
	return (struct frame_names){ names->frames.items + slice->first, slice->count };
}

struct location names_give(struct names *names, uint32_t location, struct given *given)
{
	struct location place = model_location(names->model, location);
	if (tag_is_given(place.jit_tag)) {
		location_give(&place, given, given_frames_of(&names->model->given, place.jit_tag));
		return place;
	}
	place.jit_tag = 0;
	if (!names_function(names, names_function_of(names, location))->mangled)
		return place;
	const struct frame_names frames = names_frames_of(names, location);
	CLEANUP(freep) struct given_frame *copies = must_calloc(frames.count, sizeof(*copies));
	for (size_t i = 0; i < frames.count; i++) {
		const struct definition *definition =
			names_function(names, frames.items[i].function)->definition;
		/* Without namesakes, it is the same function in another build of the kernel. */
		copies[i] = (struct given_frame){ definition->name, definition->symbol,
						  frames.items[i].file, frames.items[i].line,
						  definition->namesake != definition ?
							  definition->address :
							  0 };
	}
	location_give(&place, given, (struct given_frames){ copies, frames.count });
	return place;
}
