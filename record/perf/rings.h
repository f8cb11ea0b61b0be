/*
 * rings: sizes and maps the ring buffers, one of each kind for each CPU that needs it.
 * Each belongs to a dummy event of ours, so it outlives the targets and never hangs up.
 */
#ifndef RECORD_PERF_RINGS_H
#define RECORD_PERF_RINGS_H

#include "record/perf/event_setup.h"
#include "record/perf/kernel/ring.h"

struct rings {
	size_t sizes[RING_KINDS];	       /* 0 for a kind that is not in use. */
	VECTOR(struct ring) kinds[RING_KINDS]; /* Only those that are mapped. */
	struct table by_cpu;		       /* A descriptor, by kind and CPU. */
};

/* Shrinks the rings, and then the setup's copies, to fit. Call rings_deinit() whatever happens. */
MUST_CHECK struct error *rings_init(struct rings *rings, struct event_setup *setup);
void rings_deinit(struct rings *rings);

/* From now on, the records of the ring with that descriptor bear the listed id. */
void rings_add_alias(struct rings *rings, int fd, struct id_alias alias);

/* The descriptor that a counter's output goes to; -1 if the CPU has no such ring. */
int rings_fd(const struct rings *rings, enum ring_kind kind, int cpu);

#endif
