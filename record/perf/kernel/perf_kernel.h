/*
 * perf_kernel: the system calls of perf events, in one place, so that a test can stand in for them.
 */
#ifndef RECORD_PERF_KERNEL_PERF_KERNEL_H
#define RECORD_PERF_KERNEL_PERF_KERNEL_H

#include "libutil/perf/abi.h"
#include "record/os/system.h"

/* What perf_event_open() calls pid and flags. */
struct counter_target {
	int id; /* A thread, 0 for ourselves, -1 for all, or a cgroup's descriptor. */
	bool is_cgroup;
};

#define TARGET_SELF ((struct counter_target){ .id = 0 })
#define TARGET_ALL ((struct counter_target){ .id = -1 })

struct perf_kernel {
	const struct system *system;
	int (*perf_event_open)(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
			       unsigned long flags);
	int (*ioctl)(int fd, unsigned long request, uintptr_t argument);
};

struct perf_kernel perf_kernel_real(const struct system *system);

/* Returns a descriptor, or -1 with errno set. */
int perf_kernel_open(const struct perf_kernel *kernel, const struct perf_event_attr *attr,
		     struct counter_target target, int cpu, int group_fd);

#endif
