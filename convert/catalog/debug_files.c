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
	CLEANUP(elf_image_destroyp) struct elf_image *debug = elf_image_try(owned);
	if (!debug || (!elf_image_section(debug, ".symtab", NULL) && !elf_image_has_dwarf(debug)))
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
	if (image->is_debug_only || (has_symbols && elf_image_has_dwarf(image) &&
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

/* The paths that the image's links may have been meant to start from. */
struct homes {
	VECTOR(char *) paths;
};

static void homes_deinit(struct homes *homes)
{
	VECTOR_FOR_EACH (path, &homes->paths)
		free(*path);
	VECTOR_FREE(&homes->paths);
}

static struct homes homes_of(const struct debug_search *search, const struct elf_image *image,
			     const char *path)
{
	struct homes homes = { 0 };
	if (path && search->sources.symfs)
		VECTOR_PUSH(&homes.paths, must_format("%s/%s", search->sources.symfs, path));
	if (path)
		VECTOR_PUSH(&homes.paths, must_strdup(path));
	char *real = image->path ? realpath(image->path, NULL) : NULL;
	if (real)
		VECTOR_PUSH(&homes.paths, real);
	if (image->path)
		VECTOR_PUSH(&homes.paths, must_strdup(image->path));
	return homes;
}

struct shared_link {
	const char *name; /* NULL if there is no link. */
	struct build_id id;
	bool is_supplement; /* DWARF 5's form of it; the id is then the checksum in .debug_sup. */
};

static struct shared_link shared_link_of(const struct elf_image *image)
{
	struct cursor c = cursor_over(elf_image_section_bytes(image, ".gnu_debugaltlink"), false);
	struct shared_link link = { .is_supplement = !c.size };
	if (link.is_supplement) {
		c = cursor_over(elf_image_debug_bytes(image, ".debug_sup"), false);
		cursor_skip(&c, sizeof(uint16_t) +
					1); /* The version, and which of the two files this is. */
	}
	link.name = cursor_string(&c);
	link.id = build_id_from_bytes(link.is_supplement ? cursor_bytes(&c, cursor_varint(&c)) :
							   cursor_rest(&c));
	return c.overrun ? (struct shared_link){ 0 } : link;
}

const char *debug_file_shared_name(const struct elf_image *image)
{
	return shared_link_of(image).name;
}

/* Takes `path`, which may be NULL. */
static struct elf_image *open_shared(char *path, const struct shared_link *link)
{
	if (!link->is_supplement)
		return elf_image_with_id(path, &link->id, NULL);
	CLEANUP(freep) char *owned = path;
	CLEANUP(elf_image_destroyp) struct elf_image *shared = owned ? elf_image_try(owned) : NULL;
	if (!shared)
		return NULL;
	const struct shared_link own = shared_link_of(shared);
	return own.name && !*own.name && build_id_matches(&link->id, &own.id) ? TAKE(shared) : NULL;
}

struct elf_image *debug_file_shared(const struct debug_search *search,
				    const struct elf_image *image, const char *path)
{
	const struct shared_link link = shared_link_of(image);
	if (!link.name)
		return NULL;
	struct elf_image *shared = NULL;
	if (search->sources.symfs)
		shared = open_shared(must_format("%s/%s", search->sources.symfs, link.name), &link);
	if (!shared)
		shared = open_shared(must_strdup(link.name), &link);
	CLEANUP(homes_deinit) struct homes homes = homes_of(search, image, path);
	const char *const endings[] = { link.name, basename(link.name) };
	for (size_t i = 0; !shared && i < homes.paths.count * ARRAY_SIZE(endings); i++) {
		const char *home = homes.paths.items[i / ARRAY_SIZE(endings)];
		shared = open_shared(must_format("%.*s%s", (int)(basename(home) - home), home,
						 endings[i % ARRAY_SIZE(endings)]),
				     &link);
	}
	const char *in_dwz = strstr(link.name, "/.dwz/");
	if (!shared && in_dwz)
		shared = open_shared(must_format("%s" DEBUG_FOLDER "%s", root_of(search), in_dwz),
				     &link);
	if (!shared)
		shared = debug_file_by_id(search, &link.id, NULL);
	return shared ? shared :
			open_shared(debuginfod_fetch(search->debuginfod, &link.id, true), &link);
}

struct split_places debug_file_split_places(const struct debug_search *search,
					    const struct elf_image *image, const char *path)
{
	struct split_places places = { 0 };
	CLEANUP(homes_deinit) struct homes homes = homes_of(search, image, path);
	VECTOR_FOR_EACH (item, &homes.paths) {
		const char *home = *item;
		VECTOR_PUSH(&places.packages, must_format("%s.dwp", home));
		if (ends_with(home, ".debug"))
			VECTOR_PUSH(&places.packages,
				    must_format("%.*s.dwp", (int)(strlen(home) - strlen(".debug")),
						home));
		/* The build's top is often some folders above the program. */
		for (size_t length = strlen(home); length; length--) {
			if (home[length - 1] == '/')
				VECTOR_PUSH(&places.folders, must_strndup(home, length));
		}
	}
	if (path)
		VECTOR_PUSH(&places.packages,
			    must_format("%s" DEBUG_FOLDER "%s.dwp", root_of(search), path));
	if (path && search->sources.symfs)
		VECTOR_PUSH(&places.packages,
			    must_format("%s/%s.dwp", search->sources.symfs, basename(path)));
	VECTOR_PUSH(&places.folders, must_strdup("./"));
	places.root = search->sources.symfs ? must_strdup(search->sources.symfs) : NULL;
	return places;
}
