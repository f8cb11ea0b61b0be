#include "convert/catalog/debug_files.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "libutil/binary/cache.h"
#include "libutil/cursor.h"

#define DEBUG_FOLDER "/usr/lib/debug"

static const char *root_of(const struct debug_search *search)
{
	return search->sources.symfs ? search->sources.symfs : "";
}

struct elf_image *debug_file_by_id(const struct debug_search *search, const struct build_id *id,
				   const struct fingerprint *fingerprint)
{
	if (id->size < 2)
		return NULL;
	const char *symfs = search->sources.symfs, *cache = search->sources.cache;
	struct elf_image *image = NULL;
	if (symfs) {
		CLEANUP(freep) char *folder = must_format("%s" DEBUG_FOLDER, symfs);
		image = elf_image_with_id(cache_link_path(folder, id, ".debug"), id, fingerprint);
		if (!image)
			image = elf_image_with_id(cache_link_path(symfs, id, ".debug"), id,
						  fingerprint);
	}
	if (!image)
		image = elf_image_with_id(cache_link_path(DEBUG_FOLDER, id, ".debug"), id,
					  fingerprint);
	if (!image && cache) {
		const struct build_id short_id = build_id_for_perf(id);
		image = elf_image_with_id(cache_link_path(cache, &short_id, "/debug"), id,
					  fingerprint);
	}
	return image;
}

/* Takes `path`. A build id is the stronger proof, and spares reading the whole file. */
static struct elf_image *open_linked(char *path, const struct elf_image *image, uint32_t checksum)
{
	CLEANUP(freep) char *owned = path;
	CLEANUP(elf_image_destroyp) struct elf_image *debug = NULL;
	if (!succeeded(elf_image_open(owned, &debug)) || !elf_image_section(debug, ".symtab", NULL))
		return NULL;
	const bool matches =
		image->build_id.size && debug->build_id.size ?
			elf_image_is_build(debug, &image->build_id, &image->fingerprint) :
			crc32_z(0, debug->bytes.data, debug->bytes.size) == checksum;
	return matches ? TAKE(debug) : NULL;
}

static struct elf_image *debug_file_by_link(const struct debug_search *search,
					    const struct elf_image *image, const char *ran_from)
{
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(image->elf, &checksum);
	if (!name)
		return NULL;
	CLEANUP(freep) char *folder =
		must_strndup(ran_from, (size_t)(basename(ran_from) - ran_from));
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_FOLDER, "" } };
	struct elf_image *debug = NULL;
	for (size_t i = 0; !debug && i < ARRAY_SIZE(places); i++) {
		CLEANUP(freep) char *path =
			must_format("%s%s%s%s", places[i][0], folder, places[i][1], name);
		if (search->sources.symfs)
			debug = open_linked(must_format("%s/%s", root_of(search), path), image,
					    checksum);
		if (!debug)
			debug = open_linked(TAKE(path), image, checksum);
	}
	return debug;
}

/* The cache may hold a stripped copy of a program that has since been put back unstripped. */
static struct elf_image *unstripped_twin(const struct debug_search *search,
					 const struct elf_image *image, const char *path)
{
	CLEANUP(elf_image_destroyp) struct elf_image *twin = elf_image_with_id(
		must_format("%s%s", root_of(search), path), &image->build_id, &image->fingerprint);
	return twin && elf_image_section(twin, ".symtab", NULL) ? TAKE(twin) : NULL;
}

struct elf_image *debug_file_of(const struct debug_search *search, const struct elf_image *image,
				const char *path)
{
	const bool has_symbols = elf_image_section(image, ".symtab", NULL);
	if (image->is_debug_only || (has_symbols && elf_image_section(image, ".debug_info", NULL) &&
				     !elf_image_section(image, ".gnu_debuglink", NULL)))
		return NULL;
	struct elf_image *debug = debug_file_by_id(search, &image->build_id, &image->fingerprint);
	if (!debug)
		debug = debug_file_by_link(search, image, path);
	if (!debug && !has_symbols)
		debug = unstripped_twin(search, image, path);
	if (!debug)
		debug = elf_image_with_id(
			debuginfod_fetch(search->debuginfod, &image->build_id, true),
			&image->build_id, &image->fingerprint);
	return debug;
}

struct elf_image *debug_file_shared(const struct debug_search *search,
				    const struct elf_image *image)
{
	struct cursor link =
		cursor_over(elf_image_section_bytes(image, ".gnu_debugaltlink"), false);
	const char *path = cursor_string(&link);
	const struct build_id id = build_id_from_bytes(cursor_rest(&link));
	if (!id.size)
		return NULL;
	struct elf_image *shared = NULL;
	if (*path == '/') {
		shared = elf_image_with_id(must_format("%s%s", root_of(search), path), &id, NULL);
	} else if (image->path) {
		CLEANUP(freep) char *real = realpath(image->path, NULL);
		if (real)
			shared = elf_image_with_id(
				must_format("%.*s%s", (int)(basename(real) - real), real, path),
				&id, NULL);
	}
	if (!shared && strstr(path, "/.dwz/"))
		shared = elf_image_with_id(must_format("%s" DEBUG_FOLDER "%s", root_of(search),
						       strstr(path, "/.dwz/")),
					   &id, NULL);
	if (!shared)
		shared = debug_file_by_id(search, &id, NULL);
	return shared ? shared :
			elf_image_with_id(debuginfod_fetch(search->debuginfod, &id, true), &id,
					  NULL);
}
