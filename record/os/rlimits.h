/*
 * rlimits: raises our own soft limits, and remembers them for the command.
 */
#ifndef RECORD_OS_RLIMITS_H
#define RECORD_OS_RLIMITS_H

#include <stddef.h>
#include <sys/resource.h>

struct rlimits {
	struct rlimit descriptors;
	struct rlimit locked_memory;
};

void rlimits_raise(struct rlimits *found);
void rlimits_restore(const struct rlimits *found);
/* How many descriptors we may have open. */
size_t rlimits_descriptors(const struct rlimits *found);
/* Call before any thread starts: with threads, each growth of the table stalls for a while. */
void rlimits_grow_descriptor_table(const struct rlimits *found, size_t count);

#endif
