/*
 * counters: opens the setup's sources on targets, turns sampling on and off, and reads the totals.
 * The sideband is on from the moment that it is opened.
 */
#ifndef RECORD_PERF_COUNTERS_H
#define RECORD_PERF_COUNTERS_H

#include "record/perf/rings.h"

struct counter {
	int fd; /* -1 once another has taken its place. */
	int cpu;
	int ring_fd;
	uint64_t id;
	const struct source *source;
	uint32_t target_number;
	bool is_leader;
	bool is_by_cpu; /* Not a task's, so it dies when its CPU goes offline. */
	uint64_t enabled_before, running_before; /* Its times as sampling started. */
	uint64_t lost;				 /* As of the last read. */
};

/* The arguments of a call of counters_open(). */
struct opening {
	struct counter_target target;
	unsigned set;
};

struct counters {
	struct event_setup *setup;
	struct rings *rings;
	VECTOR(struct counter) list;
	VECTOR(struct opening) by_cpu; /* Those for all tasks, or for a cgroup. */
	bool is_reopening;
	bool has_started;
	bool uses_twins;
	struct table twin_ids;
	struct table doubled_ids; /* Of counters on a thread that had inherited its own. */
	struct table refused;	  /* Pairs of a source and a CPU that will not have it. */
	uint32_t target_count;
	size_t expected_targets; /* For saying how many descriptors we need. */
};

enum counter_set {
	COUNT_SIDEBAND = 1,
	COUNT_SAMPLES = 2,
	COUNT_ALL = COUNT_SIDEBAND | COUNT_SAMPLES,
	COUNT_BY_CPU = 8,    /* The sources that are by CPU, which no other set holds. */
	COUNT_FROM_EXEC = 4, /* Sampling turns itself on at the target's next exec. */
};

void counters_init(struct counters *counters, struct event_setup *setup, struct rings *rings);
void counters_deinit(struct counters *counters);

/* How many descriptors a recording of so many targets takes, all told. */
size_t counters_descriptors(const struct event_setup *setup, size_t targets);

/* `set` holds enum counter_set. The error of a thread that is gone has the errnum ESRCH. */
MUST_CHECK struct error *counters_open(struct counters *counters, struct counter_target target,
				       unsigned set);

/* For a CPU that has come online: opens the counters that belong to no task anew. */
MUST_CHECK struct error *counters_reopen(struct counters *counters, int cpu);

MUST_CHECK struct error *counters_start(struct counters *counters);
void counters_stop(const struct counters *counters);
/* Turns the twins on or off. */
void counters_use_twins(struct counters *counters, bool uses_twins);

/* Brings the totals of the setup's events up to date. */
void counters_read_totals(struct counters *counters);
/* False only if the kernel says that no sideband record was lost since the last call. */
bool counters_may_have_lost_sideband(struct counters *counters);

#endif
