/*
 * targets: one function for each parser, which takes any bytes and must not crash, leak or hang.
 * libFuzzer drives them in `make fuzz`, and a plain program in `make check`.
 * They run in a folder that seeds.py has furnished.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "libutil/base.h"

/* True if the input was accepted, which tells that a seed gets past the first check. */
typedef bool fuzz_target(struct span input);

/* Sets the process up. It exits if there is no such target. */
fuzz_target *fuzz_start(const char *name);

fuzz_target fuzz_kprof, fuzz_perf, fuzz_operf, fuzz_akaros, fuzz_unwind;

/* As assert(), whatever NDEBUG says. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#endif
