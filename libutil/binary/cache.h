/*
 * cache: copies of binaries by build id, in the layout of perf's ~/.debug.
 * A copy appears whole or not at all, is private, is never a link to the original, and keeps the
 * original's modification time. Several programs may use one cache at once.
 * An entry is PATH/ID/elf (or [vdso]/ID/vdso), and .build-id/XX/REST links to its folder.
 */
#ifndef LIBUTIL_BINARY_CACHE_H
#define LIBUTIL_BINARY_CACHE_H

#include "libutil/binary/build_id.h"
#include "libutil/error.h"

#define CACHE_DEFAULT_LIMIT (UINT64_C(2) << 30)

/* ~/.debug, under sudo that of its caller. The caller frees it; NULL if there is no home. */
char *cache_default_folder(void);

/* A binary to keep: `size` bytes of `fd`, from `offset`. */
struct cache_item {
	/* As it was mapped. Whatever it holds, nothing lands outside the cache. */
	const char *path;
	struct build_id id;
	int fd;
	uint64_t offset;
	uint64_t size;
	uint64_t mtime_ns;
	/* `fd` is the original: fail if its size or time has changed, and mend a stale copy. */
	bool is_original;
	bool is_embedded; /* It comes out of a recording; see cache_trim_embedded(). */
};

/* Does nothing but mark the entry as used if it is there already. */
MUST_CHECK struct error *cache_store(const char *folder, const struct cache_item *item);

/* Evicts what we stored, least recently used first, until that takes at most `limit` bytes. */
void cache_trim(const char *folder, uint64_t limit);

/* The same among the copies that came out of recordings: the rest have their recorder's limit. */
void cache_trim_embedded(const char *folder, uint64_t limit);

/* These return a path that need not exist, for the caller to free. */
/* Where cache_store() puts the binary. */
NEVER_NULL char *cache_entry_path(const char *folder, const char *path, const struct build_id *id);
/* FOLDER/.build-id/XX/REST followed by `suffix`, for as much of the id as it is given. */
NEVER_NULL char *cache_link_path(const char *folder, const struct build_id *id, const char *suffix);

#endif
