/*
 * catalog: the builds and functions that all inputs share, so that each file is loaded once.
 * It does not judge whether a file is the one that ran: each input's finder does.
 * Whoever gets a build from here holds a reference. One that nobody holds is kept for the next
 * input, until catalog_trim().
 */
#ifndef CONVERT_CATALOG_CATALOG_H
#define CONVERT_CATALOG_CATALOG_H

#include "convert/catalog/build.h"

struct catalog {
	struct debug_search search;
	struct table builds;   /* Pointers, by their contents and the path that they ran from. */
	struct table fileless; /* Pointers to struct definitions, by their owner's name. */
	uint64_t copied_size;
	uint64_t pass_count; /* The inputs and intervals that it has served. */
};

/* Call catalog_deinit() whatever the result. The catalog must not move. */
MUST_CHECK struct error *catalog_init(struct catalog *catalog, const struct name_sources *sources);
void catalog_deinit(struct catalog *catalog);

/*
 * The build in `file`, as the one that ran from `path` (see struct build).
 * If it `may_change`, a small file is copied, so that no later write can reach it.
 */
MUST_CHECK struct error *catalog_open(struct catalog *catalog, const char *file, const char *path,
				      bool may_change, struct build **out);
/* The same for an image, which it takes. NULL passes through. */
struct build *catalog_adopt(struct catalog *catalog, struct elf_image *image, const char *path);

/* Takes one more reference. NULL passes through. */
struct build *catalog_share(struct build *build);
/* Gives a reference back. Accepts NULL. */
void catalog_release(struct build *build);
/* The same for a build that turned out to be the wrong one, and is not worth keeping. */
void catalog_reject(struct catalog *catalog, struct build *build);
/* Destroys the builds that nobody holds, and with them their definitions. */
void catalog_trim(struct catalog *catalog);

/* The functions of what has no file: the kernel, a module, generated code, an interpreter. */
NEVER_NULL struct definitions *catalog_fileless(struct catalog *catalog, const char *owner);

/* Destroys all of those. */
void catalog_forget_fileless(struct catalog *catalog);

#endif
