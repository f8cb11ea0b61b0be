/*
 * shown: the frames of a stack as people see them, with inlined functions, and the function among
 * them that a user means.
 */
#ifndef CONVERT_REPORT_SHOWN_H
#define CONVERT_REPORT_SHOWN_H

#include "convert/report/report.h"

struct shown_frame {
	uint32_t function; /* As names_shown_function() gives it. */
	uint32_t location;
	uint32_t line;
	const char *file;
	bool is_inlined;
};

/* From the leaf to the root. All zeros is empty. */
struct shown_frames {
	VECTOR(struct shown_frame) list;
};

void shown_frames_deinit(struct shown_frames *frames);
/* Appends the frames of one location. */
void shown_add_location(struct shown_frames *frames, struct names *names, uint32_t location,
			bool with_inlined);
/* Replaces the frames. A stack that was missed has none. */
void shown_set_stack(struct shown_frames *frames, const struct counted *input,
		     struct profile_stack stack, bool with_inlined);

/* The name with its qualifier, for the caller to free. */
NEVER_NULL char *shown_title(const struct names *names, uint32_t function);

/* What a name led to: several functions only if nothing that is shown tells them apart. */
struct selection {
	struct table functions; /* Only keys: ids. */
	uint32_t first;
};

/*
 * Seeks `wanted` among the functions on the stacks: a name, with or without its qualifier and
 * " in BINARY", or any part of that. Deinitialize `out` whatever the result.
 */
MUST_CHECK struct error *selection_find(struct selection *out, const struct counted *input,
					const char *wanted, bool with_inlined);
void selection_deinit(struct selection *selection);

static inline bool selection_has(const struct selection *selection, uint32_t function)
{
	return table_index(&selection->functions, key_number(function)) != TABLE_NONE;
}

#endif
