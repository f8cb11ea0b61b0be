/*
 * aggregate: the samples of an input that has no records, only stacks that are already named and
 * counted, as pprof files hold them. All zeros is empty.
 */
#ifndef CONVERT_CORE_AGGREGATE_H
#define CONVERT_CORE_AGGREGATE_H

#include "libutil/binary/build_id.h"

/* A function's name that was found earlier or elsewhere, with a place in its source. */
struct given_frame {
	const char *name;   /* As it is shown. */
	const char *symbol; /* It may be mangled. NULL if the name only says where it is. */
	const char *file;   /* NULL if not known. */
	uint32_t line;
	uint64_t address; /* What tells it from a function of the same symbol; mostly 0. */
};

struct aggregate_mapping {
	const char *path;
	struct build_id build_id;
	uint64_t start, length, offset;
};

struct aggregate_location {
	uint32_t mapping; /* An index plus one; 0 for none. */
	uint32_t first_frame;
	uint32_t frame_count; /* From the innermost inlined function; 0 if it has no name. */
	uint64_t address;
};

struct aggregate_stack {
	uint32_t first; /* In `steps`, from the leaf. */
	uint32_t depth;
	uint32_t pid, tid;
	const char *comm;
};

struct aggregate_sample {
	uint32_t event;
	uint32_t stack;
	uint64_t count;
	uint64_t period;
};

struct aggregate {
	VECTOR(char *) strings; /* All the others point into these. */
	VECTOR(struct aggregate_mapping) mappings;
	VECTOR(struct given_frame) frames;
	VECTOR(struct aggregate_location) locations;
	VECTOR(uint32_t) steps; /* Indexes of locations. */
	VECTOR(struct aggregate_stack) stacks;
	VECTOR(struct aggregate_sample) samples;
	bool has_callers;
};

void aggregate_deinit(struct aggregate *aggregate);

#endif
