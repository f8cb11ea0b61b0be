/*
 * cgroup: finds the cgroup v2 that the user named. All zeros is "none".
 */
#ifndef RECORD_TARGET_CGROUP_H
#define RECORD_TARGET_CGROUP_H

#include "record/os/system.h"

struct cgroup {
	char *folder;
	int fd;
};

/* `path` is its folder, or its name as /proc/PID/cgroup gives it. */
MUST_CHECK struct error *cgroup_open(struct cgroup *cgroup, const struct system *system,
				     const char *path);
void cgroup_deinit(struct cgroup *cgroup);

struct table;
/* Adds the threads of the cgroup and of those below it as keys. */
void cgroup_list_threads(const struct cgroup *cgroup, struct table *tids);

#endif
