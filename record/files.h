/*
 * files: holds on to the binaries that are mapped as code, says what they are, and sees to it that
 * those of sampled processes can be found later: in the cache, or else in the stream.
 * A file is valid until a sweep that it was not marked for.
 */
#ifndef RECORD_FILES_H
#define RECORD_FILES_H

#include "record/keeper.h"
#include "record/outbox.h"
#include "record/vdso.h"

struct file;

struct files {
	const char *proc;
	struct outbox *outbox;
	bool embeds_all;
	size_t descriptors_left;
	bool has_run_out;
	struct table by_key;
	struct table recent; /* What a mark without a build id has just turned out to be. */
	struct vdsos vdsos;
	struct keeper keeper;
	uint64_t unwanted_count; /* Goes up with each new file that no sample has needed yet. */
};

void files_init(struct files *files, const struct options *options, const char *proc,
		struct outbox *outbox, size_t descriptors);
void files_deinit(struct files *files);

/*
 * Finds the file of a mapping and rewrites its mark to say as much as we know; NULL if it cannot
 * be verified. `mapped_at` is when the mapping was made, or 0 if /proc shows it right now.
 */
struct file *files_identify(struct files *files, struct mmap_record *mmap, uint64_t mapped_at);
/* Call before mappings that may be newer than the last look at their files. */
void files_look_afresh(struct files *files);
/* A process that has the file mapped was sampled. */
void files_want(struct files *files, struct file *file);

/* Marks the file for the next sweep. */
void file_keep(struct file *file);
/* Lets go of what was not marked, and rescues wanted files that have since lost their path. */
void files_sweep(struct files *files);
/* Waits for the cache, and rescues likewise. */
void files_finish(struct files *files);

#endif
