/*
 * vdso: gets the image behind a [vdso] mapping. There is one for each kind of process.
 * All zeros knows none yet.
 */
#ifndef RECORD_CAPTURE_VDSO_H
#define RECORD_CAPTURE_VDSO_H

#include "libutil/perf/records.h"

struct vdso {
	struct buffer image;
	struct build_id build_id;
};

struct vdsos {
	struct vdso ours;
	struct vdso other; /* Of processes with another word size. */
};

void vdsos_deinit(struct vdsos *vdsos);
/* NULL if it cannot be read, or has no build id. */
const struct vdso *vdsos_find(struct vdsos *vdsos, const char *proc,
			      const struct mmap_record *mmap);

#endif
