/*
 * attr_name: perf's names for the events that the kernel's interface defines on any CPU.
 */
#ifndef LIBUTIL_PERF_ATTR_NAME_H
#define LIBUTIL_PERF_ATTR_NAME_H

#include "libutil/base.h"
#include "libutil/perf/abi.h"

#define SOFTWARE_CGROUP_SWITCHES 11
#define SPELLINGS 4

struct named_event {
	const char *name;
	const char *synonym;
	uint32_t type;
	uint32_t config;
};

extern const struct named_event named_events[20];
/*
 * A cache event is CACHE[-OPERATION][-RESULT]. Each table's index is the kernel's number.
 * An operation's first spelling stands alone, and its second before "-misses".
 */
extern const char *const cache_spellings[PERF_COUNT_HW_CACHE_MAX][SPELLINGS];
extern const char *const operation_spellings[PERF_COUNT_HW_CACHE_OP_MAX][SPELLINGS];

/* For an event of which only the attr is known: "cycles:upp", "raw 0x3c". The caller frees it. */
NEVER_NULL char *attr_name(const struct perf_event_attr *attr);

#endif
