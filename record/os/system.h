/*
 * system: the kernel that we record on: its CPUs, its settings and what it lets us do.
 */
#ifndef RECORD_OS_SYSTEM_H
#define RECORD_OS_SYSTEM_H

#include <sys/types.h>

#include "libutil/parse.h"
#include "libutil/stream/host.h"

struct system {
	const char *proc;
	const char *sys;
	VECTOR(int) cpus;     /* All that are online, whichever we may run on ourselves. */
	VECTOR(int) all_cpus; /* Those, and the ones that may come online. */
};

/* The real machine, with no CPUs listed yet. */
void system_init(struct system *system);
void system_deinit(struct system *system);
MUST_CHECK struct error *system_list_cpus(struct system *system);
/* As of system_list_cpus(). */
bool system_was_online(const struct system *system, int cpu);
/* Fails if /proc or our clock does not tell of tasks and times as the kernel's records will. */
MUST_CHECK struct error *system_check_view(const struct system *system);

/* The sysctl kernel.perf_event_NAME. */
long system_perf_setting(const struct system *system, const char *name, long fallback);
/* False in a user namespace, whose capabilities count for nothing with perf events. */
bool system_has_capability(const struct system *system, int capability);
bool system_in_user_namespace(const struct system *system);
bool system_cpu_has_flag(const struct system *system, const char *flag);

/* The caller frees it; NULL if it is not known. */
char *system_boot_id(const struct system *system);
/* Fills in what `host` says of the machine. */
void system_describe(const struct system *system, struct host *host);

/* A time on the records' clock, as nanoseconds since the epoch. */
uint64_t system_wall_time(uint64_t time);

#endif
