#include "libutil/os/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "libutil/parse.h"
#include "libutil/text.h"

#define COPY_STEP (256 * MIB)

void closep(const int *fd)
{
	const int errnum = errno;
	if (*fd >= 0)
		close(*fd);
	errno = errnum;
}

/* After a failed call: true if it is worth another try, once the descriptor is ready. */
static bool should_retry(int fd, short event)
{
	if (errno != EAGAIN)
		return errno == EINTR;
	return poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) >= 0 || errno == EINTR;
}

struct error *io_read_some(int fd, const char *name, void *data, size_t size, size_t *got)
{
	ssize_t count;
	while ((count = read(fd, data, size)) < 0) {
		if (!should_retry(fd, POLLIN))
			return error_from_errno(errno, "cannot read %s", name);
	}
	*got = (size_t)count;
	return NULL;
}

struct error *io_read_at(int fd, const char *name, uint64_t offset, void *data, size_t size,
			 size_t *got)
{
	for (*got = 0; *got < size && offset < (uint64_t)INT64_MAX - size;) {
		const ssize_t count =
			pread(fd, (uint8_t *)data + *got, size - *got, (off_t)(offset + *got));
		if (count == 0)
			break;
		if (count > 0)
			*got += (size_t)count;
		else if (errno != EINTR)
			return error_from_errno(errno, "cannot read %s", name);
	}
	return NULL;
}

static struct error *write_error(int errnum, const char *name)
{
	struct error *err = error_from_errno(errnum, "cannot write %s", name);
	if (errnum == ENOSPC || errnum == EDQUOT)
		return error_advise(err, "free some space, or write to another file system");
	if (errnum == EFBIG)
		return error_advise(err, "raise the file size limit (ulimit -f)");
	return err;
}

struct error *io_write(int fd, const char *name, struct span bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		const ssize_t count = write(fd, bytes.data + done, bytes.size - done);
		if (count >= 0)
			done += (size_t)count;
		else if (!should_retry(fd, POLLOUT))
			return write_error(errno, name);
	}
	return NULL;
}

struct error *io_write_at(int fd, const char *name, uint64_t offset, struct span bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		const ssize_t count =
			pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return write_error(errno, name);
	}
	return NULL;
}

struct error *io_copy(int from, uint64_t offset, uint64_t size, int to, const char *name,
		      uint64_t *got)
{
	for (*got = 0; *got < size;) {
		off_t at = (off_t)(offset + *got);
		const size_t step = (size_t)MIN(size - *got, COPY_STEP);
		ssize_t count = copy_file_range(from, &at, to, NULL, step, 0);
		/* It can share the blocks, but works only within one file system. */
		if (count <= 0)
			count = sendfile(to, from, &at, step);
		if (count == 0)
			break;
		if (count > 0)
			*got += (uint64_t)count;
		else if (errno != EINTR)
			return write_error(errno, name);
	}
	return NULL;
}

struct error *io_read_all(int fd, const char *name, size_t limit, struct buffer *out)
{
	for (size_t total = 0; total <= limit;) {
		const size_t step = MIN(MAX(total, 4 * KIB), MIB);
		size_t got = 0;
		TRY(io_read_some(fd, name, buffer_reserve(out, step), step, &got));
		if (got == 0)
			return NULL;
		out->size += got;
		total += got;
	}
	return error_new("%s is larger than the limit of %s", name, text_size(limit).text);
}

struct error *io_read_file(const char *path, size_t limit, struct buffer *out)
{
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_from_errno(errno, "cannot open %s", path);
	return io_read_all(fd, path, limit, out);
}

char *io_read_value(const char *path_format, ...)
{
	CLEANUP(freep) char *path = FORMATTED(path_format);
	CLEANUP(buffer_deinit) struct buffer contents = { 0 };
	if (!succeeded(io_read_file(path, MIB, &contents)))
		return NULL;
	return must_strdup(parse_trim(buffer_text(&contents)));
}

int io_open_regular(int dir_fd, const char *path, int flags, struct stat *status)
{
	/* Merely opening some devices has effects, so look first; and again, in case of a swap. */
	if (fstatat(dir_fd, path, status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0)
		return -1;
	if (S_ISREG(status->st_mode)) {
		const int fd =
			openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
		if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
			return fd;
		close(fd);
	}
	errno = S_ISDIR(status->st_mode) ? EISDIR : S_ISLNK(status->st_mode) ? ELOOP : EINVAL;
	return -1;
}

struct error *io_open_temporary(int *fd)
{
	const char *folder = getenv("TMPDIR");
	if (!folder || !*folder)
		folder = "/tmp";
	CLEANUP(freep) char *path = must_format("%s/kprof-XXXXXX", folder);
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return error_advise(
			error_from_errno(errno, "cannot make a temporary file in %s", folder),
			"set TMPDIR to a folder that you can write to");
	unlink(path);
	return NULL;
}
