/*
 * event_setup: what to ask the kernel for. Each attr has been tried on this kernel, so a later
 * refusal is about a target or a CPU, and not about the event.
 */
#ifndef RECORD_PERF_EVENT_SETUP_H
#define RECORD_PERF_EVENT_SETUP_H

#include "record/perf/kernel/attrs.h"
#include "record/perf/kernel/perf_kernel.h"

/* In a ring that holds fewer, the default copy shrinks. */
#define COPIES_IN_A_RING 32

/* Each kind of record has its own rings, so that none crowds another out. */
enum ring_kind { RING_SAMPLES, RING_WAIT_STACKS, RING_SWITCHES, RING_SIDEBAND, RING_KINDS };

/* A second counter of the first event, which is on only while tasks are short; see short_tasks.h.
 */
enum twin { TWIN_NONE, TWIN_BY_CPU, TWIN_FASTER };

/* One counter to open for each target and CPU. A hybrid event has one for each kind of core. */
struct source {
	struct perf_event_attr attr;
	enum ring_kind ring;
	enum twin twin;
	bool is_by_cpu;			/* Opened once for each CPU, whatever the target. */
	uint32_t event;			/* The listed event that its ids go under. */
	const struct event_spec *spec;	/* NULL for those of our own making. */
	const struct number_list *cpus; /* NULL or empty for everywhere. */
	int trial_fd;			/* Held, as the last close of a tracepoint is slow. */
};

struct event_setup {
	const struct perf_kernel *kernel;
	const struct system *system;
	const struct sampling *sampling;
	unsigned features;
	enum twin twin;
	bool hears_kernel_symbols;
	bool is_confined; /* To user space, against our wish. */
	struct event_specs specs;
	VECTOR(struct source) sources; /* The sideband comes last. */
	struct event_table events;     /* Empty until event_setup_list_events(). */
};

/* Call event_setup_deinit() whatever the outcome. */
MUST_CHECK struct error *event_setup_init(struct event_setup *setup,
					  const struct perf_kernel *kernel,
					  const struct sampling *sampling);
void event_setup_deinit(struct event_setup *setup);

/* The first source that writes to this kind of ring, or NULL. */
const struct source *event_setup_find(const struct event_setup *setup, enum ring_kind ring);
bool event_setup_samples_kernel(const struct event_setup *setup);
/* True if the source is to be opened on this CPU. */
bool event_setup_covers(const struct event_setup *setup, const struct source *source, int cpu);

/* Shrinks the default stack copy to suit rings of `ring_size` bytes. */
MUST_CHECK struct error *event_setup_fit_copies(struct event_setup *setup, enum ring_kind ring,
						size_t ring_size);
/* Fixes the attrs and fills `events`. */
MUST_CHECK struct error *event_setup_list_events(struct event_setup *setup);

/* The trailer of every record, and the fields of a sample up to its time. */
static inline const struct sample_layout *event_setup_layout(const struct event_setup *setup)
{
	return &setup->events.list.items[0]->layout;
}

/* Appends the text of --list-events. */
MUST_CHECK struct error *event_setup_list_usable(const struct perf_kernel *kernel,
						 struct buffer *out);

#endif
