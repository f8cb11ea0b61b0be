/*
 * page_stacks: all the stacks of a page as one tree, in the order that its script needs: a frame,
 * then all that it calls. A tree that is too large for a page loses the callers of its rare stacks.
 */
#ifndef CONVERT_OUTPUT_HTML_PAGE_STACKS_H
#define CONVERT_OUTPUT_HTML_PAGE_STACKS_H

#include "convert/output/output.h"
#include "convert/profile/timeline.h"
#include "convert/report/frame_tree.h"

#define PAGE_FRAME_LIMIT 2000000
#define LEFT_OUT_NAME "[left out]"

struct page_frame {
	uint32_t place;
	uint32_t depth; /* 1 for an outermost frame. */
};

struct page_stacks {
	struct frame_tree names;
	VECTOR(struct page_frame) frames; /* The first is the root. */
	/* Indexes into `frames`: by the timeline's series, then by the base's buckets. */
	VECTOR(uint32_t) leaves;
	/* By place: the share of an event, from 0 to 1, that has it on the stack; summed over
	 * events. */
	double *heat;
	uint32_t own_place_count; /* The places after these are the base's alone. */
	uint64_t shortened;	  /* The samples whose stacks have lost callers. */
};

void page_stacks_init(struct page_stacks *stacks, const struct results *results,
		      const struct timeline *timeline, size_t frame_limit);
void page_stacks_deinit(struct page_stacks *stacks);

#endif
