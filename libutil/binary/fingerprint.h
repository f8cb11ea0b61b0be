/*
 * fingerprint: tells apart two builds that have one build id. An id can be forced, and GNU ld
 * leaves the symbols' names out of it. A fingerprint can refute that a file is the one that ran,
 * but proves nothing. It costs the same for a file of any size.
 */
#ifndef LIBUTIL_BINARY_FINGERPRINT_H
#define LIBUTIL_BINARY_FINGERPRINT_H

#include "libutil/binary/build_id.h"

/* A digest is 0 if it is not known. */
struct fingerprint {
	uint64_t size;
	uint64_t layout; /* Of the code sections' places, which strip and debug files keep. */
	uint64_t tail;	 /* Of the last bytes, where linkers put the symbols. */
};

struct fingerprint fingerprint_of_file(int fd, uint64_t size);
struct fingerprint fingerprint_of_image(struct Elf *elf, struct span bytes);

/* False for one build, however it was copied, stripped or split. */
bool fingerprints_conflict(const struct fingerprint *a, const struct fingerprint *b);

/* What the cache files a build under, once another has taken the entry of its build id. */
struct build_id fingerprint_as_id(const struct fingerprint *fingerprint);

#endif
