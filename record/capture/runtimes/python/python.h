/*
 * python: the runtime that knows which processes have a CPython, and makes notes of their frames.
 * Frames lie on the heap, so a sampler must ask for them while the thread is not running.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_PYTHON_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_PYTHON_H

#include "record/capture/runtimes/python/frames.h"
#include "record/capture/runtimes/runtime.h"

struct python;

/* The runtime's destroy() frees it. */
NEVER_NULL struct python *python_create(const struct runtime_host *host);
NEVER_NULL struct runtime *python_runtime(struct python *python);

/* True while some process has an interpreter whose frames can be read. */
bool python_is_present(const struct python *python);

/* Any thread may call the rest. */
bool python_has(struct python *python, uint32_t pid);
/*
 * Each thread has a `*reader` of its own, which starts as NULL.
 * Fills in the rest of a note that has its pid and tid; false if the process has no interpreter.
 */
bool python_read(struct python *python, struct frame_reader **reader, struct note_record *note);

#endif
