/*
 * given: names that come with their locations, as there is nothing left to look them up in: those
 * of a pprof profile, of an input that has been added to a sum, or of generated code that is gone.
 * A location has them in place of its JIT tag.
 */
#ifndef CONVERT_MODEL_GIVEN_H
#define CONVERT_MODEL_GIVEN_H

#include "convert/core/aggregate.h"
#include "libutil/table.h"

#define TAG_GIVEN_BIT 30

/* From the innermost inlined function to the symbol. */
struct given_frames {
	const struct given_frame *items;
	size_t count;
};

struct given {
	struct table strings; /* Pointers, by their text. */
	struct table places;
	VECTOR(struct given_frame) frames;
};

void given_init(struct given *given);
void given_deinit(struct given *given);

/*
 * The tag for one or more frames, which are copied. `*offset` is where they are, and becomes where
 * the same frames were first seen, so that code which moves from run to run has one location.
 */
uint32_t given_tag(struct given *given, struct given_frames frames, uint64_t *offset);

static inline bool tag_is_given(uint32_t tag)
{
	return tag >> TAG_GIVEN_BIT == 1;
}

/* Valid until the next given_tag(), though the strings last. */
struct given_frames given_frames_of(const struct given *given, uint32_t tag);

#endif
