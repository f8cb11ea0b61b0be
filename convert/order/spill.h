/*
 * spill: a stage that parks sorted records in a temporary file, to be read back block by block.
 */
#ifndef CONVERT_ORDER_SPILL_H
#define CONVERT_ORDER_SPILL_H

#include "convert/core/stage.h"

struct spill {
	struct stage stage; /* Its finish() writes the last block, and may be followed by more. */
	int fd;
	uint64_t size;
	struct buffer block;
};

struct record_list {
	VECTOR(struct record) records;
};

void spill_init(struct spill *spill);
void spill_deinit(struct spill *spill);

/* Reads the block at `*offset` and steps past it. `out` then points into `bytes`. */
MUST_CHECK struct error *spill_read(const struct spill *spill, uint64_t *offset,
				    struct buffer *bytes, struct record_list *out);

#endif
