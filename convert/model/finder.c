#include "convert/model/finder.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "libutil/binary/cache.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* The wall clock may be slewed against the records' clock. */
#define CLOCK_SLACK (20 * NS_PER_MS)

void finder_init(struct finder *finder, const struct binaries *binaries, struct catalog *catalog)
{
	*finder = (struct finder){ binaries, catalog, &catalog->search.sources };
}

bool finder_is_this_host(const struct finder *finder)
{
	const struct host *host = &finder->binaries->recording->host;
	struct utsname here;
	return uname(&here) == 0 && host->hostname && strcmp(host->hostname, here.nodename) == 0 &&
	       host->release && strcmp(host->release, here.release) == 0;
}

/* What a binary's file must show to be accepted. */
struct search {
	struct finder *finder;
	struct binary *binary;
	const struct build_id *id;
	const struct fingerprint *fingerprint;
};

/* Time stamps can be set back, but the inode's own cannot. */
static bool changed_since_mapped(const struct search *search, const struct stat *status)
{
	const struct host *host = &search->finder->binaries->recording->host;
	const uint64_t mapped_at = MAX(search->binary->first_mapping.time, host->start_time);
	return timespec_ns(status->st_ctim) >
	       host->wall_time + (mapped_at - host->start_time) + CLOCK_SLACK;
}

static bool is_the_file(const struct search *search, const struct elf_image *image, bool is_copy)
{
	const struct binary *binary = search->binary;
	if (search->id->size)
		return elf_image_is_build(image, search->id, search->fingerprint);
	const bool same_inode =
		is_copy || !binary->mark.inode || binary->mark.inode == image->status.st_ino;
	if (!binary->has_identity)
		return same_inode && !(is_copy && binary->shares_path);
	return same_inode &&
	       has_size_and_time(&image->status, binary->identity.size,
				 binary->identity.mtime_ns) &&
	       (is_copy || !changed_since_mapped(search, &image->status));
}

/* Takes `image`, which may be NULL. */
static struct build *adopt(const struct search *search, struct elf_image *image)
{
	return catalog_adopt(search->finder->catalog, image, search->binary->path);
}

/* What was mapped may lie in an archive, or after the end of another ELF file, which is `outer`. */
static struct build *try_member(const struct search *search, const char *path, bool is_copy,
				struct build *outer)
{
	const uint64_t offset = search->binary->first_mapping.offset;
	if (outer && (outer->image->is_debug_only || elf_image_reaches(outer->image, offset)))
		return outer;
	CLEANUP(elf_image_destroyp) struct elf_image *member = elf_image_open_member(path, offset);
	if (!member || (!outer && !is_the_file(search, member, is_copy)))
		return outer;
	catalog_release(outer);
	return adopt(search, TAKE(member));
}

/* `err` is NULL for an ELF file that is not the right one. */
static enum file_state why_not(const struct search *search, const struct error *err)
{
	if (!err)
		return FILE_DIFFERENT;
	if (!err->errnum)
		return search->id->size || search->binary->has_identity ? FILE_DIFFERENT :
									  FILE_NOT_ELF;
	if (err->errnum == ENOENT || err->errnum == ENOTDIR)
		return FILE_MISSING;
	search->binary->errnum = err->errnum;
	return err->errnum == EACCES ? FILE_UNREADABLE : FILE_FAILED;
}

/* Takes `path`. If it is not the file, says why in `*state`. */
static struct build *try_path(const struct search *search, char *path, bool is_copy,
			      enum file_state *state)
{
	CLEANUP(freep) char *owned = path;
	struct catalog *catalog = search->finder->catalog;
	/* A build in the run may yet write over the file. */
	const bool may_change = !is_copy && search->finder->binaries->recording->may_be_running;
	struct build *build = NULL;
	CLEANUP(error_destroyp) struct error *err =
		catalog_open(catalog, owned, search->binary->path, may_change, &build);
	if (!err && is_the_file(search, build->image, is_copy))
		return try_member(search, owned, is_copy, build);
	if (err && !err->errnum && (build = try_member(search, owned, is_copy, NULL)))
		return build;
	if (!err)
		catalog_reject(catalog, build);
	*state = why_not(search, err);
	return NULL;
}

/* Takes `path`, which may be NULL. */
static struct build *try_copy(const struct search *search, char *path)
{
	enum file_state ignored;
	return path ? try_path(search, path, true, &ignored) : NULL;
}

/* With `is_partial`, what the recorder could read of it from its process's memory. */
static const struct embedded_file *embedded_file(const struct finder *finder,
						 const struct binary *binary, bool is_partial)
{
	VECTOR_FOR_EACH (key, &binary->file_keys) {
		const struct embedded_file *file = recording_embedded(
			finder->binaries->recording, is_partial ? memory_image_key(*key) : *key);
		if (file)
			return file;
	}
	return NULL;
}

static struct build *try_embedded(const struct search *search, bool is_partial)
{
	const struct embedded_file *file =
		embedded_file(search->finder, search->binary, is_partial);
	if (!file)
		return NULL;
	const int spool = search->finder->binaries->recording->spool_fd;
	const uint64_t mapped_from = search->binary->first_mapping.offset;
	CLEANUP(elf_image_destroyp) struct elf_image *image =
		elf_image_map(spool, file->offset, file->size);
	if (search->id->size &&
	    !(image && elf_image_is_build(image, search->id, search->fingerprint)))
		return NULL;
	if (!image || !elf_image_reaches(image, mapped_from)) {
		elf_image_destroy(image);
		image = elf_image_map_member(spool, file->offset, file->size, mapped_from);
	}
	if (!image)
		return NULL;
	search->binary->is_embedded = true;
	struct build *build = adopt(search, TAKE(image));
	if (!build->spooled_at)
		build->spooled_at = file->offset + 1;
	return build;
}

static struct build *try_cache_entry(const struct search *search)
{
	const char *cache = search->finder->sources->cache;
	const struct binary *binary = search->binary;
	if (!cache || (!search->id->size && !binary->has_identity))
		return NULL;
	const struct build_id id =
		search->id->size ? *search->id : identity_cache_id(&binary->identity);
	const struct build_id set_aside = fingerprint_as_id(search->fingerprint);
	struct build *build =
		set_aside.size ?
			try_copy(search, cache_entry_path(cache, binary->path, &set_aside)) :
			NULL;
	return build ? build : try_copy(search, cache_entry_path(cache, binary->path, &id));
}

/* perf does not keep the vdso unless asked to, but this kernel has mapped one for us. */
static struct build *try_own_vdso(const struct search *search)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	const bool is_64_bit = search->binary->first_mapping.start > UINT32_MAX;
	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64 || !is_64_bit ||
	    (!search->id->size && !finder_is_this_host(search->finder)))
		return NULL;
	struct buffer bytes = { 0 };
	buffer_put(&bytes, header,
		   (size_t)header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	CLEANUP(elf_image_destroyp) struct elf_image *image = elf_image_adopt(&bytes);
	return image && (!search->id->size || build_id_matches(search->id, &image->build_id)) ?
		       adopt(search, TAKE(image)) :
		       NULL;
}

static struct build *try_own_path(const struct search *search, enum file_state *state)
{
	const char *symfs = search->binary->is_supplied ? NULL : search->finder->sources->symfs;
	const char *path = search->binary->path;
	*state = FILE_MISSING;
	if (strcmp(path, VDSO_NAME) == 0)
		return try_own_vdso(search);
	struct build *build = NULL;
	enum file_state ignored;
	if (symfs)
		build = try_path(search, must_format("%s/%s", symfs, path), true, state);
	if (symfs && !build && search->id->size)
		build = try_path(search, must_format("%s/%s", symfs, basename(path)), true,
				 &ignored);
	/* With --symfs, a file of this machine must prove itself. */
	if (!build && (!symfs || search->id->size || search->binary->has_identity))
		build = try_path(search, must_strdup(path), false,
				 *state == FILE_MISSING ? state : &ignored);
	return build;
}

static struct build *try_by_id(const struct search *search)
{
	/* perf's link leads to a folder; before 2013 it led to the file. */
	static const char *const endings[] = { "/elf", "/vdso", "" };
	const struct debug_search *places = &search->finder->catalog->search;
	const char *cache = places->sources.cache;
	const struct build_id short_id = build_id_for_perf(search->id);
	struct build *build = NULL;
	for (size_t i = 0; cache && !build && i < ARRAY_SIZE(endings); i++)
		build = try_copy(search, cache_link_path(cache, &short_id, endings[i]));
	if (!build)
		build = try_copy(search, debuginfod_fetch(places->debuginfod, search->id, false));
	if (!build)
		build = adopt(search, debug_file_by_id(places, search->id, search->fingerprint));
	return build ? build :
		       try_copy(search, debuginfod_fetch(places->debuginfod, search->id, true));
}

/* A debug file's offsets are inferred, so they must agree with the mapping that was seen. */
static bool fits_mapping(const struct elf_image *image, const struct binary *binary)
{
	VECTOR_FOR_EACH (segment, &image->segments) {
		/* The loader maps a library's first segment over all the room that it needs. */
		if (segment->is_code && !segment->offset && !binary->first_mapping.offset)
			return true;
		const uint64_t lead = segment->offset - binary->first_mapping.offset;
		const uint64_t tail = binary->first_mapping.length - lead - segment->size;
		const uint64_t page =
			MAX(binary->first_mapping.length & -binary->first_mapping.length, 1);
		if (segment->is_code && lead < MIN(page, 64 * KIB) && tail < MIN(page, 64 * KIB))
			return true;
	}
	return false;
}

static struct build *seek_build(const struct search *search, enum file_state *state)
{
	struct binary *binary = search->binary;
	struct build *build = try_embedded(search, false);
	if (!build && search->finder->binaries->recording->identifies_files && !search->id->size &&
	    !binary->has_identity) {
		*state = FILE_UNIDENTIFIED;
		return try_embedded(search, true);
	}
	/* The cache comes before the path, as nobody writes to its copies. */
	if (!build)
		build = try_cache_entry(search);
	if (!build)
		build = try_own_path(search, state);
	if (!build && search->id->size >= 2)
		build = try_by_id(search);
	if (build && build->image->is_debug_only && !fits_mapping(build->image, binary))
		catalog_reject(search->finder->catalog, TAKE(build));
	return build ? build : try_embedded(search, true);
}

struct build *finder_build(struct finder *finder, struct binary *binary)
{
	if (binary->kind != BINARY_FILE || binary->build)
		return binary->build;
	/* Through a pipe, the file may come after its first samples. */
	const bool has_come = embedded_file(finder, binary, false);
	if (binary->state != FILE_NOT_SOUGHT && has_come == binary->had_come)
		return NULL;
	binary->had_come = has_come;
	const struct search search = { finder, binary, binary_recorded_id(finder->binaries, binary),
				       &binary->fingerprint };
	binary->state = FILE_MISSING;
	binary->build = seek_build(&search, &binary->state);
	if (binary->build)
		binary->state = search.id->size || binary->has_identity || binary->is_embedded ?
					FILE_PROVEN :
					FILE_UNVERIFIED;
	return binary->build;
}

const struct elf_image *finder_image(struct finder *finder, struct binary *binary)
{
	const struct build *build = finder_build(finder, binary);
	return build ? build->image : NULL;
}

void finder_refresh(struct binary *binary)
{
	if (binary->build ? elf_image_is_intact(binary->build->image) : binary->is_settled)
		return;
	if (binary->build)
		VECTOR_PUSH(&binary->stale_builds, TAKE(binary->build));
	binary->state = binary->is_settled ? FILE_DIFFERENT : FILE_NOT_SOUGHT;
}

const struct build_id *finder_build_id(struct finder *finder, struct binary *binary)
{
	const struct build_id *id = binary_recorded_id(finder->binaries, binary);
	if (id->size || finder->binaries->recording->identifies_files)
		return id;
	const struct elf_image *image = finder_image(finder, binary);
	return image ? &image->build_id : id;
}

void finder_cache_embedded(struct finder *finder)
{
	const char *cache = finder->sources->cache;
	if (!cache)
		return;
	bool stored = false;
	VECTOR_FOR_EACH (item, &finder->binaries->list) {
		struct binary *binary = *item;
		const struct embedded_file *file = embedded_file(finder, binary, false);
		if (!binary->is_hit || !file || !binary->mark.build_id.size ||
		    !finder_image(finder, binary) || !binary->is_embedded)
			continue;
		const struct cache_item copy = { .path = binary->path,
						 .id = binary->mark.build_id,
						 .fd = finder->binaries->recording->spool_fd,
						 .offset = file->offset,
						 .size = file->size,
						 .is_embedded = true };
		CLEANUP(error_destroyp) struct error *err = cache_store(cache, &copy);
		if (err && strcmp(binary->path, VDSO_NAME) != 0)
			log_note("perf will not find %s: %s", binary->name, err->message);
		stored |= !err && strcmp(binary->path, VDSO_NAME) != 0;
	}
	if (stored)
		cache_trim_embedded(cache, CACHE_DEFAULT_LIMIT);
}
