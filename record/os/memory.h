/*
 * memory: reads another process's memory, without stopping it.
 */
#ifndef RECORD_OS_MEMORY_H
#define RECORD_OS_MEMORY_H

#include "libutil/base.h"

/* Returns how many bytes could be read: it stops at the first page that cannot. */
size_t memory_read(const char *proc, uint32_t tid, uint64_t address, void *data, size_t size);

struct memory_range {
	uint64_t address;
	size_t size;
};

/* The same for many, which it puts end to end. */
size_t memory_read_ranges(const char *proc, uint32_t tid, const struct memory_range *ranges,
			  size_t count, void *data);

#endif
