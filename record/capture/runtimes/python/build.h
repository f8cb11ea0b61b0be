/*
 * build: tells whether a binary holds a CPython, as a program or as a library, and which.
 * A small file is ruled out by its size, and most others by a few words of their hash table.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_BUILD_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_BUILD_H

#include "record/capture/runtimes/python/layout.h"

/* No CPython fits in less, but libc does. */
#define SMALLEST_PYTHON (2 * MIB)

struct python_build {
	unsigned minor; /* 8 stands for older ones too. */
	bool is_supported;
	struct python_layout layout;
	uint64_t evaluator_offset; /* Of _PyEval_EvalFrameDefault, in the file. */
	uint64_t runtime_distance; /* From there to _PyRuntime, in memory. */
};

/* False if it holds none. */
bool python_build_inspect(int fd, struct python_build *out);

#endif
