/*
 * kernel_names: the names of the kernel's functions that samples hit, each sent once.
 */
#ifndef RECORD_OUTPUT_KERNEL_NAMES_H
#define RECORD_OUTPUT_KERNEL_NAMES_H

#include "libutil/binary/kallsyms_cache.h"

struct kernel_names {
	const char *proc;
	struct kallsyms_store store;
	bool is_loaded;
	struct kallsyms kallsyms;
	VECTOR(uint64_t) unnamed; /* Addresses that were hit since the last kernel_names_take(). */
	struct table sent;
};

void kernel_names_init(struct kernel_names *names, const char *proc);
void kernel_names_deinit(struct kernel_names *names);
/*
 * Replaces `body` with a BLOCK_KERNEL_SYMBOLS of those that are new; false if there are none.
 * The first call that has an address to name may have to read all of kallsyms, which is slow.
 */
bool kernel_names_take(struct kernel_names *names, struct buffer *body);

#endif
