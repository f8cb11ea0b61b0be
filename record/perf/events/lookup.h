/*
 * lookup: finds what an event's name stands for, in whichever source knows it.
 * The sources are asked from the cheapest to the dearest.
 */
#ifndef RECORD_PERF_EVENTS_LOOKUP_H
#define RECORD_PERF_EVENTS_LOOKUP_H

#include "record/perf/events/spec.h"
#include "record/perf/events/terms.h"

/* Those that can follow a vendor's name: G, H and I may be unit masks there. */
#define MODIFIER_LETTERS "ukhpPUK"

/* One event's text, taken apart. */
struct event_request {
	char *name;	       /* All but the slashes and terms; the lookup cuts it up. */
	struct terms *terms;   /* Those that are not about the rate or the label. */
	bool has_slashes;      /* The name may be a PMU's. */
	const char *modifiers; /* Set by the lookup to what follows the name proper. */
};

/*
 * Appends the event, or those that a pattern matches, with no modifier, rate or leader.
 * Only the matches of a pattern have a name yet.
 */
MUST_CHECK struct error *event_lookup(struct event_specs *specs, const char *sys,
				      struct event_request *request);

#endif
