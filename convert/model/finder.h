/*
 * finder: finds the file that a binary was, and accepts no other.
 * It is sought once, when it is first needed.
 */
#ifndef CONVERT_MODEL_FINDER_H
#define CONVERT_MODEL_FINDER_H

#include "convert/model/binary.h"

struct finder {
	const struct binaries *binaries;
	struct catalog *catalog;
	const struct name_sources *sources; /* The catalog's. */
};

void finder_init(struct finder *finder, const struct binaries *binaries, struct catalog *catalog);

/* NULL if it cannot be found; `binary->state` then says why. */
struct build *finder_build(struct finder *finder, struct binary *binary);
/* The same for its image, which may be a debug-only file. */
const struct elf_image *finder_image(struct finder *finder, struct binary *binary);
/* Seeks the file again if it has been written to, or was not found while the input was read. */
void finder_refresh(struct binary *binary);

/* The recorded id, else that of the file in use; none if there is neither. */
const struct build_id *finder_build_id(struct finder *finder, struct binary *binary);

/* Puts the binaries that were hit and came in the stream into the cache, where perf looks. */
void finder_cache_embedded(struct finder *finder);

/* True if the recording was made on this machine, as far as it tells. */
bool finder_is_this_host(const struct finder *finder);

#endif
