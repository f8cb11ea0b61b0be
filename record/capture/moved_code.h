/*
 * moved_code: finds code that a program has copied from its file to other memory at the same
 * address, as it does to get huge pages. A page counts only if it holds the file's bytes and
 * cannot be written to, so other code that has taken the address never gets the file's names.
 */
#ifndef RECORD_CAPTURE_MOVED_CODE_H
#define RECORD_CAPTURE_MOVED_CODE_H

#include <sys/mman.h>

#include "libutil/perf/records.h"

struct moved_code {
	const char *proc;
	/* Gets each run of such pages, as the mapping of the file that it stands for. */
	void (*found)(void *context, struct mmap_record *mapping);
	void *context;
};

static inline bool moved_code_may_be_in(const struct mmap_record *mapping)
{
	return !(mapping->prot & PROT_WRITE) && !(mapping->flags & MAP_SHARED);
}

/* `copy` was just mapped where `original`, a part of a file, had been. False if none is found. */
bool moved_code_compare(const struct moved_code *search, const struct mmap_record *copy,
			const struct mmap_record *original);

/* For a process that ran before we did: a copy then lies beside what is left of its file. */
void moved_code_scan(const struct moved_code *search, uint32_t pid, uint32_t tid);

#endif
