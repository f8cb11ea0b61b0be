/*
 * libc_gaps: what we use of glibc, for a C library that lacks it: musl, or RHEL 8's.
 */
#ifndef LIBUTIL_LIBC_GAPS_H
#define LIBUTIL_LIBC_GAPS_H

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

#ifndef __GLIBC__

#define TEMP_FAILURE_RETRY(call)                         \
	__extension__({                                  \
		long result_;                            \
		do                                       \
			result_ = (long)(call);          \
		while (result_ == -1 && errno == EINTR); \
		result_;                                 \
	})

/* POSIX's basename() may write to its argument, and may return other memory. */
static inline char *after_last_slash(const char *path)
{
	const char *slash = strrchr(path, '/');
	return (char *)(slash ? slash + 1 : path);
}
#define basename after_last_slash

#elif !__GLIBC_PREREQ(2, 30)

#define gettid() ((pid_t)syscall(SYS_gettid))

#endif

#endif
