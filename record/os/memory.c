#include "record/os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libutil/os/io.h"

#define RANGES_AT_ONCE 256

static size_t read_through_proc(const char *proc, uint32_t tid, uint64_t address, void *data,
				size_t size)
{
	CLEANUP(freep) char *path = must_format("%s/%u/mem", proc, tid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t got = fd < 0 ? -1 : pread(fd, data, size, (off_t)address);
	return got < 0 ? 0 : (size_t)got;
}

size_t memory_read(const char *proc, uint32_t tid, uint64_t address, void *data, size_t size)
{
	/* A 32-bit recorder has no other way to a 64-bit address. */
	if ((uintptr_t)address != address)
		return read_through_proc(proc, tid, address, data, size);
	/* Despite its man page, the call stops short at a page, not only between pieces. */
	const ssize_t got =
		process_vm_readv((pid_t)tid, &(struct iovec){ data, size }, 1,
				 &(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);
	if (got >= 0)
		return (size_t)got;
	/* A container's filter may refuse the call, and still allow the file. */
	return errno == EPERM || errno == ENOSYS ?
		       read_through_proc(proc, tid, address, data, size) :
		       0;
}

size_t memory_read_ranges(const char *proc, uint32_t tid, const struct memory_range *ranges,
			  size_t count, void *data)
{
	size_t done = 0;
	while (count) {
		struct iovec from[RANGES_AT_ONCE], to = { (uint8_t *)data + done, 0 };
		size_t taken = MIN(count, RANGES_AT_ONCE);
		for (size_t i = 0; i < taken; i++) {
			from[i] = (struct iovec){ (void *)(uintptr_t)ranges[i].address,
						  ranges[i].size };
			to.iov_len += ranges[i].size;
		}
		ssize_t got = sizeof(uintptr_t) < sizeof(uint64_t) ?
				      -1 :
				      process_vm_readv((pid_t)tid, &to, 1, from, taken, 0);
		if (got < 0) {
			taken = 1;
			to.iov_len = ranges->size;
			got = (ssize_t)memory_read(proc, tid, ranges->address, to.iov_base,
						   to.iov_len);
		}
		done += (size_t)got;
		if ((size_t)got < to.iov_len)
			break;
		ranges += taken;
		count -= taken;
	}
	return done;
}
