/*
 * attr_name: what perf calls an event of which only the attr is known.
 */
#ifndef CONVERT_INPUT_ATTR_NAME_H
#define CONVERT_INPUT_ATTR_NAME_H

#include "libutil/base.h"
#include "libutil/perf_abi.h"

/* Such as "cycles:upp" or "raw 0x3c", for the caller to free. */
NEVER_NULL char *attr_name(const struct perf_event_attr *attr);

#endif
