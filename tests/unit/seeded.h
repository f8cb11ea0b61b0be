/* What property tests share: cmocka, and numbers that are the same in every run. */
#ifndef TESTS_UNIT_SEEDED_H
#define TESTS_UNIT_SEEDED_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libutil/table.h"

static inline uint64_t seeded_next(uint64_t *seed)
{
	return key_bytes("", 0, ++*seed).low;
}

static inline uint64_t seeded_below(uint64_t *seed, uint64_t limit)
{
	return seeded_next(seed) % limit;
}

#endif
