/*
 * code_windows: the bytes of generated code that the recorder saved where samples were taken.
 */
#ifndef CONVERT_MODEL_CODE_WINDOWS_H
#define CONVERT_MODEL_CODE_WINDOWS_H

#include "libutil/perf/records.h"
#include "libutil/table.h"

struct code_windows {
	struct table by_place; /* By pid and address. */
	uint32_t kept_count;   /* After old ones were last dropped. */
};

void code_windows_init(struct code_windows *windows);
void code_windows_deinit(struct code_windows *windows);

/* Takes a NOTE_CODE_WINDOW. False if it is malformed. */
bool code_windows_add(struct code_windows *windows, struct span record);

/* The code from `*start` on, for a sample at `ip`; empty if there is none. Valid until an add. */
struct span code_windows_find(const struct code_windows *windows, uint32_t pid, uint64_t ip,
			      uint64_t time, uint64_t *start);

#endif
