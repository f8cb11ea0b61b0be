/*
 * binaries: holds on to the binaries that are mapped as code, says what they are, and sees to it
 * that those of sampled processes can be found later: in the cache, or else in the stream. A file
 * is valid until a sweep that it was not marked for.
 */
#ifndef RECORD_CAPTURE_BINARIES_H
#define RECORD_CAPTURE_BINARIES_H

#include "record/capture/cache_thread.h"
#include "record/capture/settings.h"
#include "record/capture/vdso.h"
#include "record/output/round_builder.h"

struct held_file;

struct binaries {
	const char *proc;
	struct round_builder *rounds;
	bool embeds_all;
	bool is_read_meanwhile;
	size_t descriptors_left;
	bool has_run_out;
	struct table by_key;
	struct table by_inode; /* What each path and inode last turned out to be. */
	struct vdsos vdsos;
	struct cache_thread cache;
	uint64_t unwanted_count; /* Goes up with each new file that no sample has needed yet. */
};

void binaries_init(struct binaries *binaries, const struct capture_settings *settings,
		   const char *proc, struct round_builder *rounds, size_t descriptors);
void binaries_deinit(struct binaries *binaries);

/*
 * Finds the file of a mapping and rewrites its mark to say as much as we know; NULL if it cannot
 * be verified. `mapped_at` is when the mapping was made, or 0 if /proc shows it right now.
 */
struct held_file *binaries_identify(struct binaries *binaries, struct mmap_record *mmap,
				    uint64_t mapped_at);

/* Gives a mapping the file's path and mark. */
void binaries_describe(const struct held_file *file, struct mmap_record *mmap);

/* Its descriptor, which is not the caller's to close, or -1. Accepts NULL. */
int binaries_descriptor(const struct held_file *file, uint64_t *size);

/* A process that has the file mapped was sampled. */
void binaries_want(struct binaries *binaries, struct held_file *file);

/* For a reader that cannot look ahead, embeds what it may not find in time. */
void binaries_end_round(struct binaries *binaries);

/* Marks the file for the next sweep. */
void binaries_keep(struct held_file *file);
/* Lets go of what was not marked, and rescues wanted files that have since lost their path. */
void binaries_sweep(struct binaries *binaries);
/* Waits for the cache, and rescues likewise. */
void binaries_finish(struct binaries *binaries);

#endif
