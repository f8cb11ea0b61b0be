/*
 * kernel: where the kernel and its modules lie, and the names of the functions that samples hit.
 */
#ifndef RECORD_KERNEL_H
#define RECORD_KERNEL_H

#include "libutil/binary/kallsyms.h"
#include "record/machine.h"

#include "libutil/perf/records.h"

/* Appends a mapping record for each. Returns false if their addresses are hidden from us. */
bool kernel_put_mappings(const struct machine *machine, const struct sample_layout *layout,
			 const struct sample_id *where, struct buffer *out);

struct kernel_names {
	const char *proc;
	bool is_loaded;
	struct kallsyms kallsyms;
	VECTOR(uint64_t) unnamed; /* Addresses that were hit since the last kernel_names_take(). */
	struct table sent;
};

void kernel_names_init(struct kernel_names *names, const char *proc);
void kernel_names_deinit(struct kernel_names *names);
/*
 * Replaces `body` with a BLOCK_KERNEL_SYMBOLS of those that are new; false if there are none.
 * The first call that has an address to name reads all of kallsyms, which is slow.
 */
bool kernel_names_take(struct kernel_names *names, struct buffer *body);

#endif
