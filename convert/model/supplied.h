/*
 * supplied: the mappings that --elf gives to a recording which lacks them.
 */
#ifndef CONVERT_MODEL_SUPPLIED_H
#define CONVERT_MODEL_SUPPLIED_H

#include "convert/elf/elf_image.h"
#include "libutil/perf/tasks.h"

/* All zeros is "none". */
struct supplied {
	VECTOR(struct elf_image *) images;
	struct range_map code; /* An owner is an image; value + address is an offset in it. */
};

/* `argument` is FILE or FILE@ADDR, where ADDR is the address of the file's first segment. */
MUST_CHECK struct error *supplied_add(struct supplied *supplied, const char *argument);
void supplied_deinit(struct supplied *supplied);

bool supplied_has(const struct supplied *supplied, const char *path);

/* Appends MMAP2 records for all of the code that the thread's process has not mapped itself. */
void supplied_put_records(const struct supplied *supplied, const struct thread *thread,
			  const struct sample_layout *layout, const struct sample_id *where,
			  struct buffer *out);

#endif
