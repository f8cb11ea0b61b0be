/*
 * machine: the kernel that we record on: its CPUs, its settings and what it lets us do.
 * All access to perf events goes through here, so a test can stand in for the kernel.
 */
#ifndef RECORD_MACHINE_H
#define RECORD_MACHINE_H

#include <sys/types.h>

#include "libutil/parse.h"
#include "libutil/perf/abi.h"
#include "libutil/stream/host.h"

/* What perf_event_open() calls pid and flags. */
struct counter_target {
	int id; /* A thread, 0 for ourselves, -1 for all, or a cgroup's descriptor. */
	bool is_cgroup;
};

#define TARGET_SELF ((struct counter_target){ .id = 0 })
#define TARGET_ALL ((struct counter_target){ .id = -1 })

struct machine {
	const char *proc;
	const char *sys;
	int (*perf_event_open)(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
			       unsigned long flags);
	int (*ioctl)(int fd, unsigned long request, uintptr_t argument);
	VECTOR(int) cpus; /* All that are online, whichever we may run on ourselves. */
};

/* The real machine, with no CPUs listed yet. */
void machine_init(struct machine *machine);
void machine_deinit(struct machine *machine);
MUST_CHECK struct error *machine_list_cpus(struct machine *machine);
/* Fails if /proc or our clock does not tell of tasks and times as the kernel's records will. */
MUST_CHECK struct error *machine_check_view(const struct machine *machine);

/* Returns a descriptor, or -1 with errno set. */
int machine_open_counter(const struct machine *machine, const struct perf_event_attr *attr,
			 struct counter_target target, int cpu, int group_fd);

/* The sysctl kernel.perf_event_NAME. */
long machine_setting(const struct machine *machine, const char *name, long fallback);
/* False in a user namespace, whose capabilities count for nothing with perf events. */
bool machine_has_capability(const struct machine *machine, int capability);
bool machine_in_user_namespace(const struct machine *machine);
bool machine_cpu_has_flag(const struct machine *machine, const char *flag);

/* Fills in what `host` says of the machine. */
void machine_describe(const struct machine *machine, struct host *host);

/* A time on the records' clock, as nanoseconds since the epoch. */
uint64_t machine_wall_time(uint64_t time);

#endif
