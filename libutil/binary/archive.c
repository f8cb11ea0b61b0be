#include "libutil/binary/archive.h"

#include <elf.h>
#include <unistd.h>

/* How far into a library its code may start. */
#define MAX_DISTANCE (128 * MIB)

uint64_t archive_member_at(int fd, uint64_t base, uint64_t offset)
{
	for (uint64_t at = offset - offset % SMALLEST_PAGE; at && offset - at <= MAX_DISTANCE;
	     at -= SMALLEST_PAGE) {
		char magic[SELFMAG];
		if (pread(fd, magic, SELFMAG, (off_t)(base + at)) != SELFMAG)
			break;
		if (memcmp(magic, ELFMAG, SELFMAG) == 0)
			return at;
	}
	return 0;
}
