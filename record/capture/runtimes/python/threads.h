/*
 * threads: finds the thread states of a kernel thread: one for each interpreter of its process in
 * which it is running Python code. What is remembered is checked again at each use.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_THREADS_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_THREADS_H

#include "libutil/table.h"
#include "record/capture/runtimes/python/remote.h"

#define MAX_NESTED_INTERPRETERS 4

struct python_threads {
	struct table known; /* By the process's serial and the tid. */
};

/* The newest interpreter's comes first, as that is the one that the others have called into. */
struct python_states {
	uint64_t addresses[MAX_NESTED_INTERPRETERS];
	size_t count;
};

void python_threads_init(struct python_threads *threads);
void python_threads_deinit(struct python_threads *threads);

/* Of the thread that `remote` is reading. */
struct python_states python_threads_find(struct python_threads *threads, struct remote *remote);

/* The innermost frame of a thread state, or 0. */
uint64_t python_thread_frame(struct remote *remote, uint64_t state);

#endif
