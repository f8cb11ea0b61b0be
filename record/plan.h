/*
 * plan: what to ask the kernel for. Each attr has been tried on this kernel, so a later refusal
 * is about a target or a CPU, and not about the event.
 */
#ifndef RECORD_PLAN_H
#define RECORD_PLAN_H

#include "libutil/perf/event_table.h"
#include "record/events/spec.h"
#include "record/machine.h"
#include "record/options.h"

/* In a ring that holds fewer, the default dump shrinks. */
#define DUMPS_IN_A_RING 32

/* Each kind of record has its own rings, so that none crowds another out. */
enum ring_kind { RING_SAMPLES, RING_WAIT_STACKS, RING_SWITCHES, RING_SIDEBAND, RING_KINDS };

/* One counter to open for each target and CPU. A hybrid event has one for each kind of core. */
struct source {
	struct perf_event_attr attr;
	enum ring_kind ring;
	uint32_t event;			/* The listed event that its ids go under. */
	const struct event_spec *spec;	/* NULL for those of our own making. */
	const struct number_list *cpus; /* NULL or empty for everywhere. */
	int trial_fd;			/* Held, as the last close of a tracepoint is slow. */
};

/* What kernels after 4.4 added, newest first. */
enum feature {
	HAS_LOST_COUNT = 1,
	HAS_INHERIT_THREAD = 2,
	HAS_BUILD_ID = 4,
	HAS_MAX_STACK = 8,
	HAS_ALL = 15,
};

struct plan {
	const struct machine *machine;
	const struct options *options;
	unsigned features;
	bool is_confined; /* To user space, against our wish. */
	struct event_specs specs;
	VECTOR(struct source) sources; /* The sideband comes last. */
	struct event_table events;     /* Empty until plan_list_events(). */
};

/* Call plan_deinit() whatever the outcome. */
MUST_CHECK struct error *plan_init(struct plan *plan, const struct machine *machine,
				   const struct options *options);
void plan_deinit(struct plan *plan);

/* The first source that writes to this kind of ring, or NULL. */
const struct source *plan_find(const struct plan *plan, enum ring_kind ring);
bool plan_samples_kernel(const struct plan *plan);
/* True if the source is to be opened on this CPU. */
bool plan_covers(const struct plan *plan, const struct source *source, int cpu);

/* Shrinks the default stack dump to suit rings of `ring_size` bytes. */
MUST_CHECK struct error *plan_fit_dumps(struct plan *plan, enum ring_kind ring, size_t ring_size);
/* Fixes the attrs and fills `events`. */
MUST_CHECK struct error *plan_list_events(struct plan *plan);

/* The trailer of every record, and the fields of a sample up to its time. */
static inline const struct sample_layout *plan_layout(const struct plan *plan)
{
	return &plan->events.list.items[0]->layout;
}

/* Appends the text of --list-events. */
MUST_CHECK struct error *plan_list_usable(const struct machine *machine, struct buffer *out);

#endif
