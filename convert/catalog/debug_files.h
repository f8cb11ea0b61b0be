/*
 * debug_files: finds the separate files that hold a build's symbols and DWARF, and accepts no
 * other build's. Each result is for the caller to destroy, and NULL if there is none.
 */
#ifndef CONVERT_CATALOG_DEBUG_FILES_H
#define CONVERT_CATALOG_DEBUG_FILES_H

#include "convert/catalog/debuginfod.h"
#include "convert/catalog/sources.h"
#include "convert/elf/elf_image.h"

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
/* The file that dwz moved the shared DWARF of `image` to. */
struct elf_image *debug_file_shared(const struct debug_search *search,
				    const struct elf_image *image);

#endif
