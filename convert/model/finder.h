/*
 * finder: finds the file that a binary was, and its debug file, and accepts no other.
 * Each is sought once, when it is first needed.
 */
#ifndef CONVERT_MODEL_FINDER_H
#define CONVERT_MODEL_FINDER_H

#include "convert/model/binary.h"

/* Where names may come from. NULL is "not given". */
struct name_sources {
	const char *symfs;
	const char *cache;
	const char *vmlinux;
	const char *kallsyms;
	bool use_debuginfod;
};

struct finder {
	const struct binaries *binaries;
	struct name_sources sources;
	struct debuginfod *debuginfod;
	uint64_t copied_size;
};

MUST_CHECK struct error *finder_init(struct finder *finder, const struct binaries *binaries,
				     const struct name_sources *sources);
void finder_deinit(struct finder *finder);

/* NULL if it cannot be found; `binary->state` then says why. It may be a debug-only file. */
struct elf_image *finder_image(struct finder *finder, struct binary *binary);
/* Seeks the file again if it has been written to, or was not found while the input was read. */
void finder_refresh(struct binary *binary);
/* The separate debug file, or NULL. */
struct elf_image *finder_debug_image(struct finder *finder, struct binary *binary);
/* The same from the places that file them by id, for the caller to destroy. */
struct elf_image *finder_debug_image_by_id(struct finder *finder, const struct build_id *id,
					   const struct fingerprint *fingerprint);
/* The file that dwz moved the shared DWARF of `image` to, for the caller to destroy; or NULL. */
struct elf_image *finder_shared_debug_image(struct finder *finder, const struct elf_image *image);

/* The recorded id, else that of the file in use; none if there is neither. */
const struct build_id *finder_build_id(struct finder *finder, struct binary *binary);

/* Puts the binaries that were hit and came in the stream into the cache, where perf looks. */
void finder_cache_carried(struct finder *finder);

/* True if the recording was made on this machine, as far as it tells. */
bool finder_is_this_host(const struct finder *finder);

#endif
