/*
 * labels: what --label says of a whole profile. Keys are as strict as Pyroscope's, so that a saved
 * profile can be sent there later.
 */
#ifndef CONVERT_OUTPUT_LABELS_H
#define CONVERT_OUTPUT_LABELS_H

#include "libutil/error.h"

struct profile_label {
	const char *key;
	const char *value;
};

/* All zeros is none. No key comes twice. */
struct labels {
	VECTOR(struct profile_label) list;
};

/* Cuts KEY=VALUE apart in place, and points into it. */
MUST_CHECK struct error *labels_add(struct labels *labels, char *text);
/* NULL if there is no such key. */
const char *labels_find(const struct labels *labels, const char *key);

#endif
