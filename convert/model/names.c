#include "convert/model/names.h"

#include "convert/model/demangle.h"

struct binary_names {
	const struct elf_image *image; /* NULL if the file was not found. */
	struct elf_symbols symbols;
	bool debug_info_sought;
	struct debug_info *debug_info;
};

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
	table_init(&names->binaries, sizeof(struct binary_names *));
}

void names_deinit(struct names *names)
{
	for (uint32_t i = 0; i < names->functions.count; i++)
		free(names_function(names, i)->name);
	for (uint32_t i = 0; i < names->binaries.count; i++) {
		struct binary_names *loaded = table_pointer_at(&names->binaries, i);
		debug_info_destroy(loaded->debug_info);
		elf_symbols_deinit(&loaded->symbols);
		free(loaded);
	}
	table_deinit(&names->functions);
	table_deinit(&names->by_symbol);
	table_deinit(&names->frames_of);
	table_deinit(&names->binaries);
	VECTOR_FREE(&names->function_of);
	VECTOR_FREE(&names->frames);
	VECTOR_FREE(&names->scratch.list);
}

static struct binary_names *load_binary(struct names *names, struct binary *binary)
{
	struct binary_names *loaded = table_pointer(&names->binaries, key_number(binary->index));
	if (loaded)
		return loaded;
	loaded = must_calloc(1, sizeof(*loaded));
	table_set_pointer(&names->binaries, key_number(binary->index), loaded);
	struct finder *finder = &names->model->finder;
	finder_refresh(binary);
	loaded->image = finder_image(finder, binary);
	if (loaded->image)
		elf_symbols_load(&loaded->symbols, loaded->image,
				 finder_debug_image(finder, binary));
	return loaded;
}

static const char *file_symbol(struct names *names, struct location location, uint64_t *offset)
{
	struct binary_names *loaded = load_binary(names, location.binary);
	uint64_t address;
	if (!loaded->image || !elf_image_address(loaded->image, location.offset, &address))
		return NULL;
	const struct symbol *symbol = elf_symbols_find(&loaded->symbols, address);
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

/* `raw` may be NULL. Its address stands for it, so that each symbol is demangled once. */
static uint32_t intern_function(struct names *names, struct binary *binary, const char *raw)
{
	const struct key symbol = key_pair(binary->index, (uintptr_t)raw);
	const uint32_t *known = table_find(&names->by_symbol, symbol);
	if (known)
		return *known;
	CLEANUP(freep) char *name = name_demangle(raw ? raw : UNKNOWN_NAME);
	names->has_mangled |= name_is_mangled(name);
	const uint32_t id = table_intern(&names->functions, key_text(name, binary->index));
	struct function *function = table_value(&names->functions, id);
	if (!function->name)
		*function = (struct function){ TAKE(name), raw, binary };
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

static struct debug_info *open_debug_info(struct finder *finder, const struct elf_image *image)
{
	if (!image || (!elf_image_section(image, ".debug_info", NULL) &&
		       !elf_image_section(image, ".zdebug_info", NULL)))
		return NULL;
	return debug_info_create(image, finder_shared_debug_image(finder, image));
}

/* Gives the address to look up in the result, which may be NULL. */
static struct debug_info *debug_info_for(struct names *names, struct location location,
					 uint64_t *address)
{
	struct model *model = names->model;
	struct binary *binary = location.binary;
	if (binary->kind != BINARY_FILE && binary->kind != BINARY_KERNEL)
		return NULL;
	struct binary_names *loaded = load_binary(names, binary);
	const struct elf_image *image = loaded->image;
	if (binary->kind == BINARY_KERNEL) {
		image = model->kernel_names.vmlinux;
		*address = location.offset - model->kernel_names.vmlinux_shift;
	} else if (!image || !elf_image_address(image, location.offset, address)) {
		return NULL;
	}
	if (!loaded->debug_info_sought) {
		loaded->debug_info_sought = true;
		loaded->debug_info = open_debug_info(&model->finder, binary->debug_image);
		if (!loaded->debug_info)
			loaded->debug_info = open_debug_info(&model->finder, image);
	}
	return loaded->debug_info;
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
	const struct binary_names *loaded = load_binary(names, binary);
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
	if (loaded->symbols.skipped_mini_debug)
		return "its names are in MiniDebugInfo, and this kprof was built without liblzma";
	if (loaded->symbols.has_locals)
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
