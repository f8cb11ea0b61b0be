/*
 * order: a stage that passes records on in time order, equal times in the order they came.
 * Each ring's records are sorted already, so it merges runs and never sorts one by one.
 * For a stage that takes samples unsorted, it merges only where there are other records.
 * It holds records until a round frees them; past `memory_limit` they wait in a temporary file.
 */
#ifndef CONVERT_ORDER_ORDER_H
#define CONVERT_ORDER_ORDER_H

#include "convert/core/stage.h"

#define ORDER_MEMORY_LIMIT (24 * MIB)

NEVER_NULL struct stage *order_create(struct stage *next, size_t memory_limit);
void order_destroy(struct stage *stage);

static inline void order_destroyp(struct stage **order)
{
	order_destroy(*order);
}

#endif
