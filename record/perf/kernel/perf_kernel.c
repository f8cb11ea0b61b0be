#include "record/perf/kernel/perf_kernel.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int real_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
				unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags);
}

static int real_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	return ioctl(fd, request, argument);
}

struct perf_kernel perf_kernel_real(const struct system *system)
{
	return (struct perf_kernel){ system, real_perf_event_open, real_ioctl };
}

int perf_kernel_open(const struct perf_kernel *kernel, const struct perf_event_attr *attr,
		     struct counter_target target, int cpu, int group_fd)
{
	struct perf_event_attr copy = *attr;
	copy.size = sizeof(copy);
	const unsigned long flags =
		PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	return kernel->perf_event_open(&copy, target.id, cpu, group_fd, flags);
}
