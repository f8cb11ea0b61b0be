#include "convert/catalog/catalog.h"

#include <errno.h>

#include "libutil/os/io.h"

/* Of all files together; the rest are mapped, and checked now and then. */
#define MAX_COPIED_SIZE (16 * MIB)

struct error *catalog_init(struct catalog *catalog, const struct name_sources *sources)
{
	*catalog = (struct catalog){ .search.sources = *sources };
	table_init(&catalog->builds, sizeof(struct build *));
	table_init(&catalog->fileless, sizeof(struct definitions *));
	struct stat status;
	if (sources->symfs && stat(sources->symfs, &status) < 0)
		return error_from_errno(errno, "--symfs: cannot open %s", sources->symfs);
	if (sources->symfs && !S_ISDIR(status.st_mode))
		return error_new("--symfs: %s is not a folder", sources->symfs);
	return sources->use_debuginfod ? debuginfod_create(&catalog->search.debuginfod) : NULL;
}

void catalog_deinit(struct catalog *catalog)
{
	for (uint32_t i = 0; i < catalog->builds.count; i++)
		build_destroy(table_pointer_at(&catalog->builds, i));
	catalog_forget_fileless(catalog);
	table_deinit(&catalog->builds);
	table_deinit(&catalog->fileless);
	debuginfod_destroy(catalog->search.debuginfod);
}

/* The path counts too, as it decides where a debug file is sought. */
static uint64_t path_salt(const char *path)
{
	return path ? key_text(path, 0).low : 0;
}

static struct key file_key(const struct stat *status, const char *path)
{
	const uint64_t facts[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
				   timespec_ns(status->st_ctim) };
	return key_bytes(facts, sizeof(facts), path_salt(path));
}

static struct key contents_key(const struct elf_image *image, const char *path)
{
	if (image->path)
		return file_key(&image->status, path);
	if (!image->build_id.size)
		return key_bytes(image->bytes.data, image->bytes.size, path_salt(path));
	return key_bytes(
		&image->fingerprint, sizeof(image->fingerprint),
		key_bytes(image->build_id.bytes, image->build_id.size, path_salt(path)).low);
}

static struct key image_key(const struct elf_image *image, const char *path)
{
	const struct key key = contents_key(image, path);
	return key_pair(key.high, key.low + image->member_start);
}

static uint64_t copied_size_of(const struct build *build)
{
	return build->image->path && !build->image->is_mapped ? build->image->bytes.size : 0;
}

struct build *catalog_adopt(struct catalog *catalog, struct elf_image *image, const char *path)
{
	if (!image)
		return NULL;
	struct build **build = table_ensure(&catalog->builds, image_key(image, path));
	if (*build) {
		elf_image_destroy(image);
	} else {
		*build = build_create(&catalog->search, image, path);
		catalog->copied_size += copied_size_of(*build);
	}
	(*build)->references++;
	return *build;
}

struct error *catalog_open(struct catalog *catalog, const char *file, const char *path,
			   bool may_change, struct build **out)
{
	struct stat status;
	if (stat(file, &status) == 0 &&
	    (*out = table_pointer(&catalog->builds, file_key(&status, path)))) {
		(*out)->references++;
		return NULL;
	}
	struct elf_image *image;
	TRY(elf_image_read(file, may_change ? MAX_COPIED_SIZE - catalog->copied_size : 0, &image));
	*out = catalog_adopt(catalog, image, path);
	return NULL;
}

struct build *catalog_share(struct build *build)
{
	if (build)
		build->references++;
	return build;
}

void catalog_release(struct build *build)
{
	if (build)
		build->references--;
}

static void remove_at(struct catalog *catalog, uint32_t index)
{
	struct build *build = table_pointer_at(&catalog->builds, index);
	catalog->copied_size -= copied_size_of(build);
	build_destroy(build);
	table_remove(&catalog->builds, *table_key(&catalog->builds, index));
}

void catalog_reject(struct catalog *catalog, struct build *build)
{
	catalog_release(build);
	/* Any but the newest was right for an earlier input, and may be for a later one. */
	const uint32_t newest = catalog->builds.count - 1;
	if (!build->references && !build->has_symbols && !build->rule_cache &&
	    table_pointer_at(&catalog->builds, newest) == build)
		remove_at(catalog, newest);
}

void catalog_trim(struct catalog *catalog)
{
	for (uint32_t i = catalog->builds.count; i--;) {
		const struct build *build = table_pointer_at(&catalog->builds, i);
		if (!build->references)
			remove_at(catalog, i);
	}
}

struct definitions *catalog_fileless(struct catalog *catalog, const char *owner)
{
	struct definitions **definitions = table_ensure(&catalog->fileless, key_text(owner, 0));
	if (!*definitions) {
		*definitions = must_calloc(1, sizeof(**definitions));
		definitions_init(*definitions);
	}
	return *definitions;
}

void catalog_forget_fileless(struct catalog *catalog)
{
	for (uint32_t i = 0; i < catalog->fileless.count; i++) {
		definitions_deinit(table_pointer_at(&catalog->fileless, i));
		free(table_pointer_at(&catalog->fileless, i));
	}
	table_clear(&catalog->fileless);
}
