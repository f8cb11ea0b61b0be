#include "convert/catalog/build.h"

struct build *build_create(const struct debug_search *search, struct elf_image *image,
			   const char *path)
{
	struct build *build = must_calloc(1, sizeof(*build));
	build->search = search;
	build->image = image;
	build->path = path ? must_strdup(path) : NULL;
	definitions_init(&build->definitions);
	return build;
}

void build_destroy(struct build *build)
{
	if (build->rule_cache)
		build->rule_cache->destroy(build->rule_cache);
	definitions_deinit(&build->definitions);
	debug_info_destroy(build->debug_info);
	elf_symbols_deinit(&build->symbols);
	elf_image_destroy(build->debug_image);
	elf_image_destroy(build->image);
	free(build->path);
	free(build);
}

const struct elf_image *build_debug_image(struct build *build)
{
	if (!build->debug_image_sought && build->path)
		build->debug_image = debug_file_of(build->search, build->image, build->path);
	build->debug_image_sought = true;
	return build->debug_image;
}

struct elf_symbols *build_symbols(struct build *build)
{
	if (!build->has_symbols)
		elf_symbols_load(&build->symbols, build->image, build_debug_image(build));
	build->has_symbols = true;
	return &build->symbols;
}

static struct debug_info *open_debug_info(const struct build *build, const struct elf_image *image)
{
	if (!image || (!elf_image_section(image, ".debug_info", NULL) &&
		       !elf_image_section(image, ".zdebug_info", NULL)))
		return NULL;
	return debug_info_create(image, debug_file_shared(build->search, image));
}

struct debug_info *build_debug_info(struct build *build)
{
	if (!build->debug_info_sought) {
		build->debug_info_sought = true;
		build->debug_info = open_debug_info(build, build_debug_image(build));
		if (!build->debug_info)
			build->debug_info = open_debug_info(build, build->image);
	}
	return build->debug_info;
}
