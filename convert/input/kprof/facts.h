/*
 * facts: takes what a block without records says into the recording.
 */
#ifndef CONVERT_INPUT_KPROF_FACTS_H
#define CONVERT_INPUT_KPROF_FACTS_H

#include "convert/core/recording.h"
#include "libutil/stream/block.h"

/* A body that ends too soon is left with `overrun` set. Other types are left alone. */
MUST_CHECK struct error *kprof_facts_read(struct recording *recording, uint16_t block_type,
					  struct cursor *body);

#endif
