/*
 * mapper: maps a file's windows for a reader that goes straight on. For a large file, filling and
 * emptying page tables costs as much as parsing, so another thread does both.
 */
#ifndef CONVERT_INPUT_MAPPER_H
#define CONVERT_INPUT_MAPPER_H

#include "convert/core/stage.h"

struct mapper;

/* It maps nothing past `file_size`. */
NEVER_NULL struct mapper *mapper_create(int fd, uint64_t file_size);
void mapper_destroy(struct mapper *mapper); /* Accepts NULL. */

/*
 * A private view of whole windows that holds `size` bytes from `offset`, for the caller to release;
 * it begins at `*start`. NULL near the end, or where the file system maps nothing.
 */
struct chunk *mapper_map(struct mapper *mapper, uint64_t offset, size_t size, uint64_t *start);

#endif
