#include "record/os/rlimits.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "libutil/os/io.h"

void rlimits_raise(struct rlimits *found)
{
	getrlimit(RLIMIT_NOFILE, &found->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &found->locked_memory);
	struct rlimits raised = *found;
	raised.descriptors.rlim_cur = raised.descriptors.rlim_max;
	raised.locked_memory.rlim_cur = raised.locked_memory.rlim_max;
	rlimits_restore(&raised);
}

void rlimits_restore(const struct rlimits *found)
{
	setrlimit(RLIMIT_NOFILE, &found->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &found->locked_memory);
}

size_t rlimits_descriptors(const struct rlimits *found)
{
	return (size_t)MIN(found->descriptors.rlim_max, INT_MAX);
}

void rlimits_grow_descriptor_table(const struct rlimits *found, size_t count)
{
	const int last = (int)MIN(count, rlimits_descriptors(found)) - 1;
	closep(&(int){ fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, last) });
}
