#include "convert/model/names.h"

#include "convert/elf/demangle.h"

struct frame_slice {
	uint32_t first;
	uint32_t count;
};

void names_init(struct names *names, struct model *model, bool with_lines)
{
	*names = (struct names){ .model = model, .with_lines = with_lines };
	table_init(&names->functions, sizeof(struct function));
	table_init(&names->by_symbol, sizeof(uint32_t));
	table_init(&names->frames_of, sizeof(struct frame_slice));
	table_init(&names->builds, sizeof(struct build *));
}

void names_deinit(struct names *names)
{
	table_deinit(&names->functions);
	table_deinit(&names->by_symbol);
	table_deinit(&names->frames_of);
	table_deinit(&names->builds);
	VECTOR_FREE(&names->function_of);
	VECTOR_FREE(&names->frames);
	VECTOR_FREE(&names->scratch.list);
}

/* The choice is made once, so that all of a binary's names come from one file. May be NULL. */
static struct build *build_of(struct names *names, struct binary *binary)
{
	if (table_insert(&names->builds, key_number(binary->index))) {
		finder_refresh(binary);
		table_set_pointer(&names->builds, key_number(binary->index),
				  finder_build(&names->model->finder, binary));
	}
	return table_pointer(&names->builds, key_number(binary->index));
}

static const char *file_symbol(struct names *names, struct location location, uint64_t *offset)
{
	struct build *build = build_of(names, location.binary);
	uint64_t address;
	if (!build || !elf_image_address(build->image, location.offset, &address))
		return NULL;
	const struct symbol *symbol = elf_symbols_find(build_symbols(build), address);
	if (!symbol)
		return NULL;
	*offset = address - symbol->start;
	return symbol->name;
}

const char *names_symbol(struct names *names, struct location location, uint64_t *offset)
{
	struct model *model = names->model;
	const struct jit_symbol *generated;
	switch (location.binary->kind) {
	case BINARY_FILE:
		return file_symbol(names, location, offset);
	case BINARY_KERNEL:
	case BINARY_MODULE:
		return kernel_names_find(&model->kernel_names, &model->finder, model->kernel_anchor,
					 model->kernel, location.binary, location.offset, offset);
	case BINARY_ANONYMOUS:
		generated = jits_symbol(&model->jits, location.jit_tag, location.offset);
		if (!generated)
			return NULL;
		*offset = location.offset - generated->start;
		return generated->name;
	case BINARY_GENERATED:
		*offset = location.offset - location.binary->first_mapping.start;
		return location.binary->name;
	default:
		return NULL;
	}
}

static struct definitions *definitions_of(struct names *names, struct binary *binary)
{
	struct build *build = binary->kind == BINARY_FILE ? build_of(names, binary) : NULL;
	return build ? &build->definitions :
		       catalog_fileless(names->model->finder.catalog, binary->name);
}

/* `raw` may be NULL. Its address stands for it, so that each symbol is looked up once. */
static uint32_t intern_function(struct names *names, struct binary *binary, const char *raw)
{
	const struct key symbol = key_pair(binary->index, (uintptr_t)raw);
	const uint32_t *known = table_find(&names->by_symbol, symbol);
	if (known)
		return *known;
	const struct definition *definition =
		definitions_intern(definitions_of(names, binary), raw ? raw : UNKNOWN_NAME);
	names->has_mangled |= name_is_mangled(definition->name);
	const uint32_t id =
		table_intern(&names->functions, key_pair(binary->index, (uintptr_t)definition));
	struct function *function = table_value(&names->functions, id);
	if (!function->definition)
		*function = (struct function){ definition, definition->name, raw, binary };
	*(uint32_t *)table_ensure(&names->by_symbol, symbol) = id;
	return id;
}

uint32_t names_function_of(struct names *names, uint32_t location)
{
	while (names->function_of.count <= location)
		VECTOR_PUSH(&names->function_of, 0);
	uint32_t *known = &names->function_of.items[location];
	if (!*known) {
		const struct location place = model_location(names->model, location);
		uint64_t offset;
		*known = intern_function(names, place.binary, names_symbol(names, place, &offset)) +
			 1;
	}
	return *known - 1;
}

/* Gives the address to look up in the result, which may be NULL. */
static struct debug_info *debug_info_for(struct names *names, struct location location,
					 uint64_t *address)
{
	const struct kernel_names *kernel = &names->model->kernel_names;
	if (location.binary->kind == BINARY_KERNEL && kernel->vmlinux) {
		*address = location.offset - kernel->vmlinux_shift;
		return build_debug_info(kernel->vmlinux);
	}
	struct build *build =
		location.binary->kind == BINARY_FILE ? build_of(names, location.binary) : NULL;
	return build && elf_image_address(build->image, location.offset, address) ?
		       build_debug_info(build) :
		       NULL;
}

static struct frame_slice look_up_frames(struct names *names, uint32_t location)
{
	const uint32_t symbol = names_function_of(names, location);
	const struct location place = model_location(names->model, location);
	struct frame_slice slice = { (uint32_t)names->frames.count, 1 };
	uint64_t address;
	struct debug_info *info = debug_info_for(names, place, &address);
	if (!info) {
		VECTOR_PUSH(&names->frames, (struct frame_name){ .function = symbol });
		return slice;
	}
	debug_info_frames(info, address, names->with_lines, &names->scratch);
	slice.count = (uint32_t)names->scratch.list.count;
	for (uint32_t i = 0; i < slice.count; i++) {
		const struct source_frame *frame = &names->scratch.list.items[i];
		const uint32_t function = i + 1 == slice.count ?
						  symbol :
						  intern_function(names, place.binary, frame->name);
		VECTOR_PUSH(&names->frames,
			    (struct frame_name){ function, frame->line, frame->file });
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

static const char *explain_file(struct names *names, struct binary *binary)
{
	struct build *build = build_of(names, binary);
	switch (binary->state) {
	case FILE_MISSING:
		return "the file is not here; put it under --symfs, or record with "
		       "--self-contained";
	case FILE_UNREADABLE:
		return "this user may not read the file; convert as one who may, or record with "
		       "--self-contained";
	case FILE_DIFFERENT:
		return "the file there now is not the one that ran (rebuilt or replaced); put "
		       "the old one under --symfs, or record again with the build-id cache on";
	case FILE_UNIDENTIFIED:
		return "the recorder could not open it as an ELF file, and saw no build id; "
		       "record as root, or link it with -Wl,--build-id";
	default:
		break;
	}
	if (build_symbols(build)->skipped_mini_debug)
		return "its names are in MiniDebugInfo, and this kprof was built without liblzma";
	if (build_symbols(build)->has_locals)
		return "no symbol covers these addresses; give its assembly functions a .size";
	return "it is stripped; install its debug symbols, or try --debuginfod";
}

const char *names_explain_missing(struct names *names, struct binary *binary)
{
	const struct model *model = names->model;
	switch (binary->kind) {
	case BINARY_FILE:
		return explain_file(names, binary);
	case BINARY_KERNEL:
	case BINARY_MODULE:
		return model->kernel_names.problem ?
			       model->kernel_names.problem :
			       "no kernel symbol covers these addresses (BPF programs "
			       "and trampolines have none)";
	case BINARY_ANONYMOUS:
		return "it is generated code that no perf map names; have the runtime "
		       "write /tmp/perf-PID.map";
	case BINARY_UNKNOWN:
		return model->tasks.gap_count ? "mapping records were lost" :
						"no recorded mapping holds these addresses";
	default:
		return "it has no symbols that can be read from here";
	}
}
