#include "convert/catalog/build.h"

#include <elfutils/libdwelf.h>

#include "convert/elf/function_bounds.h"

struct build *build_create(const struct debug_search *search, struct elf_image *image,
			   const char *path)
{
	struct build *build = must_calloc(1, sizeof(*build));
	build->search = search;
	build->image = image;
	build->path = path ? must_strdup(path) : NULL;
	return build;
}

void build_destroy(struct build *build)
{
	if (build->rule_cache)
		build->rule_cache->destroy(build->rule_cache);
	if (build->names)
		build->names->destroy(build->names);
	codeless_functions_deinit(&build->codeless);
	debug_info_destroy(build->debug_info);
	elf_symbols_deinit(&build->symbols);
	symtab_deinit(&build->bounds);
	free(build->go_table);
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

const struct go_table *build_go_table(struct build *build)
{
	if (!build->go_table_sought)
		build->go_table = go_table_open(build->image);
	build->go_table_sought = true;
	return build->go_table;
}

struct elf_symbols *build_symbols(struct build *build)
{
	if (build->has_symbols)
		return &build->symbols;
	build->has_symbols = true;
	elf_symbols_load(&build->symbols, build->image, build_debug_image(build));
	if (build_go_table(build))
		go_table_add_symbols(build->go_table, &build->symbols);
	return &build->symbols;
}

struct symtab *build_bounds(struct build *build)
{
	if (!build->has_bounds)
		function_bounds_load(&build->bounds, build->image);
	build->has_bounds = true;
	return &build->bounds;
}

const struct symbol *build_bounds_at(struct build *build, uint64_t address)
{
	return symtab_find(build_bounds(build), address);
}

bool build_go_function(struct build *build, uint64_t address, struct go_function *out)
{
	return build_go_table(build) && go_function_at(build->go_table, address, out);
}

struct debug_info *build_debug_info(struct build *build)
{
	if (build->debug_info_sought)
		return build->debug_info;
	build->debug_info_sought = true;
	const struct elf_image *image = build_debug_image(build);
	if (!image || !elf_image_has_dwarf(image))
		image = build->image;
	if (elf_image_has_dwarf(image))
		build->debug_info = debug_info_create(
			image, debug_file_shared(build->search, image, build->path),
			debug_file_split_places(build->search, image, build->path));
	return build->debug_info;
}

bool build_has_line(const struct build *build, uint64_t address)
{
	return build->debug_info && debug_info_next_line(build->debug_info, address) != UINT64_MAX;
}

struct source_function build_codeless_function(struct build *build, const char *symbol)
{
	return codeless_functions_find(&build->codeless, build->debug_info, symbol);
}

const char *build_missing_debug_file(const struct build *build)
{
	GElf_Word checksum;
	if (!build->debug_image_sought || build->debug_image || elf_image_has_dwarf(build->image))
		return NULL;
	const char *link = dwelf_elf_gnu_debuglink(build->image->elf, &checksum);
	/* A distribution's link is only the build id again, which tells nobody anything. */
	const struct build_id *id = &build->image->build_id;
	return link && !(id->size > 1 && strstr(link, build_id_hex(id).text + 2)) ? link : NULL;
}

char *build_missing_piece(const struct build *build)
{
	/* Of a stripped file, the note on its missing names says so. */
	const char *link = build->symbols.full ? build_missing_debug_file(build) : NULL;
	if (!build->debug_info)
		return link ? must_format("its debug file %s is missing or of another build",
					  link) :
			      NULL;
	const struct units *units = &build->debug_info->units;
	const char *damaged = elf_image_damaged_section(units->image);
	if (damaged)
		return must_format("its section %s cannot be decompressed", damaged);
	if (!units->listed_count)
		return must_strdup("its DWARF is damaged");
	const char *shared = debug_file_shared_name(units->image);
	if (shared && !units->shared)
		return must_format("%s, which dwz moved part of its DWARF to, is missing or of "
				   "another build; put it "
				   "beside the program or its debug file",
				   shared);
	if (!units->missing_split)
		return NULL;
	CLEANUP(freep) char *others =
		must_format(" (as are %zu more)", units->missing_split_count - 1);
	return must_format(
		"its split DWARF file %s is missing or of another build%s; put the .dwo files, or "
		"their .dwp, beside the program",
		units->missing_split, units->missing_split_count > 1 ? others : "");
}
