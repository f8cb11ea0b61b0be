/*
 * archive: finds an ELF file that is stored as it is inside a larger one, such as a zip or an APK.
 * To be mapped from there it must start on a page, which is all that is assumed of the archive.
 */
#ifndef LIBUTIL_BINARY_ARCHIVE_H
#define LIBUTIL_BINARY_ARCHIVE_H

#include "libutil/base.h"

/*
 * The start of the nearest ELF header at or before `offset`; 0 if there is none but perhaps the
 * archive's own. Both count from `base`, where the archive starts in `fd`.
 */
uint64_t archive_member_at(int fd, uint64_t base, uint64_t offset);

#endif
