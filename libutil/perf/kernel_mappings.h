/*
 * kernel_mappings: where the running kernel and its modules lie.
 */
#ifndef LIBUTIL_PERF_KERNEL_MAPPINGS_H
#define LIBUTIL_PERF_KERNEL_MAPPINGS_H

#include "libutil/perf/records.h"
#include "libutil/table.h"

/*
 * Appends a mapping record for each, from these roots of procfs and sysfs. Returns false if their
 * addresses are hidden from us.
 */
bool kernel_put_mappings(const char *proc, const char *sys, const struct sample_layout *layout,
			 const struct sample_id *where, struct buffer *out);

/* Stands for the boot, and for what those records say: the kernel's symbols hold as long as it. */
struct key kernel_mappings_key(const char *boot_id, const struct sample_layout *layout,
			       struct span records);

#endif
