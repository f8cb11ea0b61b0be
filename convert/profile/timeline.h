/*
 * timeline: the sink that keeps when each sample and wait was, for outputs with a time axis.
 * Every sample stays counted. What a long recording gives up is precision in time: the tick grows,
 * and the samples of one thread and stack that fall in one tick become one entry.
 */
#ifndef CONVERT_PROFILE_TIMELINE_H
#define CONVERT_PROFILE_TIMELINE_H

#include "convert/profile/profile.h"

#define TIMELINE_ENTRY_LIMIT 1200000
/* The tick stops growing at this part of the time so far, or there would be no time axis left. */
#define TIMELINE_LEAST_TICKS 200

struct timeline_thread {
	uint32_t pid, tid;
	struct comm_text comm; /* These two as they were at its last sample. */
	struct comm_text process_comm;
};

/* What the entries of one event, thread and stack share. */
struct timeline_series {
	uint32_t event;
	uint32_t thread;  /* An index into `threads`. */
	uint32_t process; /* An index into `process_comms`: its name at the time. */
	struct profile_stack stack;
	uint32_t frame; /* The leaf's in the profile's tree, if the stack has one. */
};

/* Times are nanoseconds from the recording's start. */
struct timeline_entry {
	uint64_t from; /* For samples, a multiple of the tick. */
	uint64_t to;   /* For samples, the same; else the end of the last wait. */
	uint64_t period;
	uint32_t samples;
	uint32_t series;
};

/* The entries of one event in one thread, by time. */
struct timeline_track {
	uint32_t thread;
	uint32_t event;
	const struct timeline_entry *entries;
	size_t count;
};

struct timeline {
	struct sample_sink sink;
	struct profile *profile;
	uint64_t tick;
	size_t limit;		    /* Of entries, before they are merged again. */
	struct table threads;	    /* struct timeline_thread */
	struct table process_comms; /* struct comm_text */
	struct table series;	    /* struct timeline_series */
	VECTOR(struct timeline_entry) entries;
	VECTOR(struct timeline_track) tracks; /* By thread, once timeline_make_tracks() has run. */
};

/* The profile must keep stacks, comms, pids and tids. The sink's destroy() frees the timeline. */
NEVER_NULL struct timeline *timeline_create(struct profile *profile, size_t limit);

/* Once the report is built. `drawn_as` gives each event the one whose tracks it goes to. */
void timeline_make_tracks(struct timeline *timeline, const uint32_t *drawn_as);

static inline struct timeline *timeline_of(struct sample_sink *sink)
{
	return CONTAINER_OF(sink, struct timeline, sink);
}

static inline const struct timeline_series *timeline_series(const struct timeline *timeline,
							    uint32_t index)
{
	return table_value(&timeline->series, index);
}

static inline const struct timeline_thread *timeline_thread(const struct timeline *timeline,
							    uint32_t index)
{
	return table_value(&timeline->threads, index);
}

static inline const char *timeline_process_comm(const struct timeline *timeline, uint32_t index)
{
	return ((const struct comm_text *)table_value(&timeline->process_comms, index))->text;
}

#endif
