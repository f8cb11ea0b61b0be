/*
 * locate: opens the very file that a process mapped, or nothing.
 */
#ifndef RECORD_CAPTURE_LOCATE_H
#define RECORD_CAPTURE_LOCATE_H

#include <sys/stat.h>

#include "libutil/perf/records.h"

struct located {
	int fd;
	struct stat status;
	struct build_id build_id;
	uint64_t member_start; /* Where the ELF file starts, if this is an archive that holds it. */
};

/* `mapped_at` is when the mapping was made, or 0 if /proc shows it right now. It must hold ELF. */
bool locate_mapped_file(const char *proc, const struct mmap_record *mmap, uint64_t mapped_at,
			struct located *out);
/* True if the process could have read the file itself. */
bool locate_may_read(const char *proc, uint32_t tid, const struct stat *status);

#endif
