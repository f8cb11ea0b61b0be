/*
 * memory_image: rebuilds a binary that no path or descriptor leads to any more, from the memory of
 * its process. The result has its code, dynamic symbols and unwind information, and none of its
 * writable data.
 */
#ifndef RECORD_CAPTURE_MEMORY_IMAGE_H
#define RECORD_CAPTURE_MEMORY_IMAGE_H

#include "libutil/perf/records.h"

/* False unless the memory still holds that mapping's file, and the file is ELF of our word size. */
bool memory_image_read(const char *proc, const struct mmap_record *mmap, struct buffer *image);

#endif
