/*
 * interpreted: the functions that an interpreter ran, as the recording names them.
 * They lie in a binary of their own, in which an offset is a function's number and a line.
 */
#ifndef CONVERT_MODEL_INTERPRETED_H
#define CONVERT_MODEL_INTERPRETED_H

#include "libutil/table.h"

#define INTERPRETED_NAME "[python]"
/* These two stand in for frames, in the same binary. */
#define NO_PYTHON_FRAMES_NAME "[no Python frames]"
#define NO_NATIVE_FRAMES_NAME "[native frames missing]"

struct interpreted_function {
	char *name;
	char *file; /* NULL for a stand-in. */
};

struct interpreted {
	struct table functions;
};

void interpreted_init(struct interpreted *interpreted);
void interpreted_deinit(struct interpreted *interpreted);

/* The offset of a function, to which a line may be added. A stand-in has no `file`. */
uint64_t interpreted_offset(struct interpreted *interpreted, const char *name, const char *file);
/* Moves the function at `offset` over from `old`, unless it has been, and gives the new offset. */
uint64_t interpreted_take(struct interpreted *interpreted, struct interpreted *old,
			  uint64_t offset);
/* All zeros if there is none. The strings last. */
struct interpreted_function interpreted_at(const struct interpreted *interpreted, uint64_t offset);

static inline uint32_t interpreted_number(uint64_t offset)
{
	return (uint32_t)(offset >> 32);
}

static inline uint32_t interpreted_line(uint64_t offset)
{
	return (uint32_t)offset;
}

#endif
