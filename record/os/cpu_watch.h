/*
 * cpu_watch: notices a CPU that has come online, even if it was offline only between two polls.
 * All zeros notices none.
 */
#ifndef RECORD_OS_CPU_WATCH_H
#define RECORD_OS_CPU_WATCH_H

#include "record/os/system.h"

struct cpu_watch {
	const struct system *system;
	int uevents_fd;	   /* The kernel's count of changes to any device. */
	uint64_t uevents;  /* As of the last poll. */
	ino_t *topologies; /* For each of the system's `all_cpus`; 0 while it is offline. */
};

void cpu_watch_init(struct cpu_watch *watch, const struct system *system);
void cpu_watch_deinit(struct cpu_watch *watch);

/* Costs one read while no device changes. */
void cpu_watch_poll(struct cpu_watch *watch, void (*came_online)(void *context, int cpu),
		    void *context);

#endif
