/*
 * debug_files: finds the separate files that hold a build's symbols and DWARF, and accepts no
 * other build's. Each result is for the caller to destroy, and NULL if there is none.
 */
#ifndef CONVERT_CATALOG_DEBUG_FILES_H
#define CONVERT_CATALOG_DEBUG_FILES_H

#include "convert/catalog/debuginfod.h"
#include "convert/catalog/sources.h"
#include "convert/dwarf/split_units.h"

struct debug_search {
	struct name_sources sources;
	struct debuginfod *debuginfod; /* Or NULL. */
};

/* The debug file of `image`, which ran from `path`. */
struct elf_image *debug_file_of(const struct debug_search *search, const struct elf_image *image,
				const char *path);
/* Only from the folders that file them by id. */
struct elf_image *debug_file_by_id(const struct debug_search *search, const struct build_id *id,
				   const struct fingerprint *fingerprint);

/* The name of the file that dwz moved the shared DWARF of `image` to; NULL if it needs none. */
const char *debug_file_shared_name(const struct elf_image *image);
/* That file. `image` is a debug file, or a copy, of what ran from `path`, which may be NULL. */
struct elf_image *debug_file_shared(const struct debug_search *search,
				    const struct elf_image *image, const char *path);
/* Likewise, where its .dwo files and its .dwp may be. */
struct split_places debug_file_split_places(const struct debug_search *search,
					    const struct elf_image *image, const char *path);

#endif
