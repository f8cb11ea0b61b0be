/*
 * io: reads and writes that finish the job, through short counts, EINTR and EAGAIN.
 * `name` is what an error calls the file.
 */
#ifndef LIBUTIL_OS_IO_H
#define LIBUTIL_OS_IO_H

#include <sys/stat.h>

#include "libutil/buffer.h"
#include "libutil/error.h"

/* For CLEANUP; a negative descriptor is none. */
void closep(const int *fd);

/* Waits for at least one byte. `*got` is 0 only at the end of the input. */
MUST_CHECK struct error *io_read_some(int fd, const char *name, void *data, size_t size,
				      size_t *got);
/* `*got` falls short of `size` only at the end of the file. */
MUST_CHECK struct error *io_read_at(int fd, const char *name, uint64_t offset, void *data,
				    size_t size, size_t *got);
MUST_CHECK struct error *io_write(int fd, const char *name, struct span bytes);
MUST_CHECK struct error *io_write_at(int fd, const char *name, uint64_t offset, struct span bytes);

/* Appends `size` bytes of `from` to the file `to`. `*got` falls short only at the end of `from`. */
MUST_CHECK struct error *io_copy(int from, uint64_t offset, uint64_t size, int to, const char *name,
				 uint64_t *got);

/* Appends all that is left to read; more than `limit` bytes is an error. */
MUST_CHECK struct error *io_read_all(int fd, const char *name, size_t limit, struct buffer *out);
MUST_CHECK struct error *io_read_file(const char *path, size_t limit, struct buffer *out);
/* The trimmed contents of a small file, for the caller to free; NULL if it cannot be read. */
PRINTF_LIKE(1, 2) char *io_read_value(const char *path_format, ...);

/*
 * Opens a regular file to read, for paths that others chose: a FIFO or a device is never opened.
 * `flags` may add O_NOFOLLOW. Returns -1 and sets errno on failure.
 */
int io_open_regular(int dir_fd, const char *path, int flags, struct stat *status);

/* A private file with no name, in TMPDIR. */
MUST_CHECK struct error *io_open_temporary(int *fd);

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool has_size_and_time(const struct stat *status, uint64_t size, uint64_t mtime_ns)
{
	return (uint64_t)status->st_size == size && timespec_ns(status->st_mtim) == mtime_ns;
}

#endif
