/*
 * kernel: where the kernel and its modules lie.
 */
#ifndef RECORD_CAPTURE_KERNEL_H
#define RECORD_CAPTURE_KERNEL_H

#include "record/os/system.h"

#include "libutil/perf/records.h"

/* Appends a mapping record for each. Returns false if their addresses are hidden from us. */
bool kernel_put_mappings(const struct system *system, const struct sample_layout *layout,
			 const struct sample_id *where, struct buffer *out);

#endif
