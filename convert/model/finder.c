#include "convert/model/finder.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "convert/model/debuginfod.h"
#include "libutil/binary/cache.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* The wall clock may be slewed against the records' clock. */
#define CLOCK_SLACK (20 * NS_PER_MS)
/* Of all files together; the rest are mapped, and checked now and then. */
#define MAX_COPIED_SIZE (16 * MIB)

struct error *finder_init(struct finder *finder, const struct binaries *binaries,
			  const struct name_sources *sources)
{
	*finder = (struct finder){ .binaries = binaries, .sources = *sources };
	struct stat status;
	if (sources->symfs && stat(sources->symfs, &status) < 0)
		return error_from_errno(errno, "--symfs: cannot open %s", sources->symfs);
	if (sources->symfs && !S_ISDIR(status.st_mode))
		return error_new("--symfs: %s is not a folder", sources->symfs);
	return sources->use_debuginfod ? debuginfod_create(&finder->debuginfod) : NULL;
}

void finder_deinit(struct finder *finder)
{
	debuginfod_destroy(finder->debuginfod);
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

/* Takes `path`. If it is not the file, says why in `*state`. */
static struct elf_image *try_path(const struct search *search, char *path, bool is_copy,
				  enum file_state *state)
{
	CLEANUP(freep) char *owned = path;
	CLEANUP(elf_image_destroyp) struct elf_image *image = NULL;
	/* The run may still be going on, and a build in it may write over the file. */
	const bool may_change = !is_copy && search->finder->binaries->recording->identifies_files;
	CLEANUP(error_destroyp) struct error *err = elf_image_read(
		owned, may_change ? MAX_COPIED_SIZE - search->finder->copied_size : 0, &image);
	if (!err && is_the_file(search, image, is_copy)) {
		search->finder->copied_size += image->is_mapped ? 0 : image->bytes.size;
		return TAKE(image);
	}
	if (err && err->errnum)
		*state = err->errnum == EACCES ? FILE_UNREADABLE : FILE_MISSING;
	else
		*state = FILE_DIFFERENT;
	return NULL;
}

static const struct embedded_file *embedded_file(const struct finder *finder,
						 const struct binary *binary)
{
	VECTOR_FOR_EACH (key, &binary->file_keys) {
		const struct embedded_file *file =
			recording_embedded(finder->binaries->recording, *key);
		if (file)
			return file;
	}
	return NULL;
}

static struct elf_image *try_carried(const struct search *search)
{
	const struct embedded_file *file = embedded_file(search->finder, search->binary);
	if (!file)
		return NULL;
	CLEANUP(elf_image_destroyp) struct elf_image *image = elf_image_map(
		search->finder->binaries->recording->spool_fd, file->offset, file->size);
	if (!image ||
	    (search->id->size && !elf_image_is_build(image, search->id, search->fingerprint)))
		return NULL;
	search->binary->is_carried = true;
	return TAKE(image);
}

static struct elf_image *try_cache_entry(const struct search *search)
{
	const char *cache = search->finder->sources.cache;
	const struct binary *binary = search->binary;
	if (!cache || (!search->id->size && !binary->has_identity))
		return NULL;
	const struct build_id id =
		search->id->size ? *search->id : identity_cache_id(&binary->identity);
	const struct build_id set_aside = fingerprint_as_id(search->fingerprint);
	enum file_state ignored;
	struct elf_image *image = NULL;
	if (set_aside.size)
		image = try_path(search, cache_entry_path(cache, binary->path, &set_aside), true,
				 &ignored);
	return image ? image :
		       try_path(search, cache_entry_path(cache, binary->path, &id), true, &ignored);
}

/* perf does not keep the vdso unless asked to, but this kernel has mapped one for us. */
static struct elf_image *try_own_vdso(const struct search *search)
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
		       TAKE(image) :
		       NULL;
}

static struct elf_image *try_own_path(const struct search *search, enum file_state *state)
{
	const char *symfs = search->binary->is_supplied ? NULL : search->finder->sources.symfs;
	const char *path = search->binary->path;
	*state = FILE_MISSING;
	if (strcmp(path, VDSO_NAME) == 0)
		return try_own_vdso(search);
	struct elf_image *image = NULL;
	enum file_state ignored;
	if (symfs)
		image = try_path(search, must_format("%s/%s", symfs, path), true, state);
	if (symfs && !image && search->id->size)
		image = try_path(search, must_format("%s/%s", symfs, basename(path)), true,
				 &ignored);
	/* With --symfs, a file of this machine must prove itself. */
	if (!image && (!symfs || search->id->size || search->binary->has_identity))
		image = try_path(search, must_strdup(path), false,
				 *state == FILE_MISSING ? state : &ignored);
	return image;
}

/* perf's link leads to a folder; before 2013 it led to the file. */
static struct elf_image *try_by_id(const struct search *search)
{
	static const char *const endings[] = { "/elf", "/vdso", "" };
	const char *cache = search->finder->sources.cache;
	const struct build_id short_id = build_id_for_perf(search->id);
	struct elf_image *image = NULL;
	for (size_t i = 0; cache && !image && i < ARRAY_SIZE(endings); i++)
		image = elf_image_with_id(cache_link_path(cache, &short_id, endings[i]), search->id,
					  search->fingerprint);
	if (!image)
		image = elf_image_with_id(
			debuginfod_fetch(search->finder->debuginfod, search->id, false), search->id,
			search->fingerprint);
	return image;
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

static struct elf_image *seek_image(const struct search *search, enum file_state *state)
{
	struct binary *binary = search->binary;
	struct elf_image *image = try_carried(search);
	if (!image && search->finder->binaries->recording->identifies_files && !search->id->size &&
	    !binary->has_identity) {
		*state = FILE_UNIDENTIFIED;
		return NULL;
	}
	/* The cache comes before the path, as nobody writes to its copies. */
	if (!image)
		image = try_cache_entry(search);
	if (!image)
		image = try_own_path(search, state);
	if (!image && search->id->size >= 2)
		image = try_by_id(search);
	if (!image)
		image = finder_debug_image_by_id(search->finder, search->id, search->fingerprint);
	if (!image)
		image = elf_image_with_id(
			debuginfod_fetch(search->finder->debuginfod, search->id, true), search->id,
			search->fingerprint);
	if (image && image->is_debug_only && !fits_mapping(image, binary))
		elf_image_destroy(TAKE(image));
	return image;
}

struct elf_image *finder_image(struct finder *finder, struct binary *binary)
{
	if (binary->kind != BINARY_FILE || binary->state != FILE_NOT_SOUGHT)
		return binary->image;
	const struct search search = { finder, binary, binary_recorded_id(finder->binaries, binary),
				       &binary->fingerprint };
	binary->state = FILE_MISSING;
	binary->image = seek_image(&search, &binary->state);
	if (binary->image)
		binary->state = search.id->size || binary->has_identity || binary->is_carried ?
					FILE_PROVEN :
					FILE_UNVERIFIED;
	return binary->image;
}

void finder_refresh(struct binary *binary)
{
	if (binary->image && elf_image_is_intact(binary->image))
		return;
	if (binary->image)
		VECTOR_PUSH(&binary->stale_images, TAKE(binary->image));
	binary->state = FILE_NOT_SOUGHT;
	binary->debug_sought = binary->debug_image;
}

const struct build_id *finder_build_id(struct finder *finder, struct binary *binary)
{
	const struct build_id *id = binary_recorded_id(finder->binaries, binary);
	if (id->size || finder->binaries->recording->identifies_files)
		return id;
	const struct elf_image *image = finder_image(finder, binary);
	return image ? &image->build_id : id;
}

void finder_cache_carried(struct finder *finder)
{
	const char *cache = finder->sources.cache;
	if (!cache)
		return;
	bool stored = false;
	VECTOR_FOR_EACH (item, &finder->binaries->list) {
		struct binary *binary = *item;
		const struct embedded_file *file = embedded_file(finder, binary);
		if (!binary->is_hit || !file || !binary->mark.build_id.size ||
		    !finder_image(finder, binary) || !binary->is_carried)
			continue;
		const struct cache_item copy = { .path = binary->path,
						 .id = binary->mark.build_id,
						 .fd = finder->binaries->recording->spool_fd,
						 .offset = file->offset,
						 .size = file->size };
		CLEANUP(error_destroyp) struct error *err = cache_store(cache, &copy);
		if (err && strcmp(binary->path, VDSO_NAME) != 0)
			log_note("perf will not find %s: %s", binary->name, err->message);
		stored |= !err && strcmp(binary->path, VDSO_NAME) != 0;
	}
	if (stored)
		cache_trim(cache, CACHE_DEFAULT_LIMIT);
}
