/*
 * spec: what the kernel must be asked for, for one event.
 * It knows no target: an attr holds only what the event's own text says.
 */
#ifndef RECORD_PERF_EVENTS_SPEC_H
#define RECORD_PERF_EVENTS_SPEC_H

#include "libutil/buffer.h"
#include "libutil/parse.h"
#include "libutil/perf/abi.h"

/* The event on one PMU. A hybrid CPU has one for each kind of core, others just one. */
struct event_variant {
	/* Type, configs, breakpoint, exclusions, precision and rate. */
	struct perf_event_attr attr;
	struct number_list cpus; /* Where it can count; empty for everywhere. */
};

struct event_spec {
	char *name;	  /* For reports: as typed, without the space around it. */
	char *tracepoint; /* "subsystem:event", or NULL. */
	size_t leader;	  /* The index of its group's first event, or its own. */
	VECTOR(struct event_variant) variants;
	bool has_rate;	     /* freq= or period= was given, and outranks -F and -c. */
	bool has_privilege;  /* One of u, k and h was given. */
	bool has_guest_mode; /* G or H was given. */
	bool most_precise;   /* P: lower precise_ip from 3 until the event opens. */
	bool needs_pmu;	     /* It is counted by the CPU's own PMU. */
	bool only_in_kernel; /* It never fires in user mode, so exclude_kernel would silence it. */
	bool counts_each;    /* A tracepoint or breakpoint: its default period is 1. */
};

/* All zeros is an empty list. */
struct event_specs {
	VECTOR(struct event_spec) list;
};

#endif
