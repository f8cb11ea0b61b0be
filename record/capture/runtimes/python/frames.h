/*
 * frames: reads the Python frames of a thread that is not running, as the bytes of a note.
 * A reader serves one thread of ours, and any number of processes.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_FRAMES_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_FRAMES_H

#include "record/capture/runtimes/python/remote.h"

struct frame_reader;

NEVER_NULL struct frame_reader *frame_reader_create(const char *proc);
/* Accepts NULL. */
void frame_reader_destroy(struct frame_reader *reader);

/* The bytes say so if it failed. They are valid until the next read. */
struct span frame_reader_read(struct frame_reader *reader, const struct python_process *process,
			      uint32_t tid);

#endif
