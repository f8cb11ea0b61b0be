/*
 * targets: one function for each parser, which takes any bytes and must not crash, leak or hang.
 * libFuzzer drives them in `make fuzz`, and a plain program in `make check`.
 * They run in a folder that seeds.py has furnished.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "libutil/buffer.h"

/* True if the input was accepted, which tells that a seed gets past the first check. */
typedef bool fuzz_target(struct span input);

/* Sets the process up. It exits if there is no such target. */
fuzz_target *fuzz_start(const char *name);

fuzz_target fuzz_kprof, fuzz_perf, fuzz_operf, fuzz_akaros, fuzz_unwind, fuzz_binary,
	fuzz_python_binary, fuzz_python_memory, fuzz_dwarf;
fuzz_target fuzz_go, fuzz_jitdump, fuzz_hsperfdata, fuzz_pprof;

/*
 * Makes a stream of the kprof target's input, which has no checksums to get past. Each frame of it
 * is u8 type, u8 flags, u8 frames to count as lost before it, u16 size, and its body.
 */
void fuzz_seal(struct span input, struct buffer *stream);

/* As assert(), whatever NDEBUG says. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#endif
