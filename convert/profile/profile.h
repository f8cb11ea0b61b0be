/*
 * profile: counts samples, split no finer than the outputs need, so that memory follows the
 * number of distinct things and not of samples. Every report is made from these same counts.
 */
#ifndef CONVERT_PROFILE_PROFILE_H
#define CONVERT_PROFILE_PROFILE_H

#include "convert/model/resolved.h"

enum split { SPLIT_NONE, SPLIT_COMM, SPLIT_PID, SPLIT_TID, SPLIT_CPU, SPLIT_TIME };

struct profile_needs {
	bool addresses; /* Else only the binary is kept. */
	bool stacks;
	bool comm, pid, tid;
	enum split by;
	uint64_t origin; /* Where the first interval starts, with --by time. */
};

struct weight {
	uint64_t samples;
	uint64_t period;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
	sum->samples += more.samples;
	sum->period = saturating_add(sum->period, more.period);
}

/* Whose samples they were; what no output needs is zero. */
struct context {
	uint32_t pid;
	uint32_t tid;
	struct comm_text comm;
	struct comm_text process_comm; /* Its first thread's, with --by pid. */
};

/* Samples that no output tells apart. */
struct bucket {
	uint32_t event;
	uint32_t slot; /* The CPU, or the interval, with --by. */
	const struct context *context;
	struct weight weight;
	uint32_t leaf;
	const uint32_t *callers; /* Locations, from the leaf's caller to the root. */
	size_t caller_count;
	bool is_truncated;
	bool has_no_stack; /* A wait whose stack was not caught: even the leaf is unknown. */
};

struct event_tally {
	uint64_t idle_period;
	uint64_t throttled;
	uint64_t lost_records; /* As LOST records and LOST_SAMPLES records say. */
	uint64_t lost_samples;
	struct weight no_stack;
	bool has_stacks;
};

/* The stacks that were truncated for one reason. */
struct truncation_tally {
	enum truncation cause;
	const struct binary *blamed; /* NULL unless the cause lies in a binary. */
	uint64_t samples;
};

#define PROFILE_QUEUE_LENGTH 128

/* Samples without stacks, which wait to be counted by address together. */
struct profile_queue {
	struct key locations[PROFILE_QUEUE_LENGTH];
	struct key buckets[PROFILE_QUEUE_LENGTH]; /* So far without their location. */
	struct weight weights[PROFILE_QUEUE_LENGTH];
	size_t count;
};

struct profile {
	struct model *model;
	struct profile_needs needs;
	struct profile_queue queue;
	/* By location, the first event and context: mostly all there is, and it needs no hash. */
	VECTOR(struct weight) plain;
	struct table buckets;  /* struct weight */
	struct table contexts; /* struct context */
	struct table traces;   /* Where in `frames` each distinct stack lies. */
	VECTOR(uint32_t) frames;
	VECTOR(struct event_tally) events;
	struct table truncations; /* struct truncation_tally */
	uint64_t complete_stacks;
	uint64_t truncated_stacks;
	uint64_t interval; /* Of a slot, with --by time. */
	uint64_t latest;   /* From the recording's start. */
};

void profile_init(struct profile *profile, struct model *model, struct profile_needs needs);
void profile_deinit(struct profile *profile);

/* `elapsed` is the sample's time from the recording's start; of a wait, its last nanosecond. */
void profile_add(struct profile *profile, const struct resolved *sample, uint64_t elapsed);
/* Call it after the last sample, before the counts are read. */
void profile_finish(struct profile *profile);
/* Takes in any other record, and counts those that tell of loss and throttling. */
void profile_note(struct profile *profile, const struct record *record);

struct event_tally *profile_tally(struct profile *profile, uint32_t event);
/* All the samples of an event that were lost, by whichever count the input has. */
uint64_t profile_lost(struct profile *profile, const struct event *event);

/* `index` is below `profile->buckets.count`. */
struct bucket profile_bucket(const struct profile *profile, uint32_t index);

/* The location at `depth` from the leaf, up to and including `caller_count`. */
static inline uint32_t bucket_location(const struct bucket *bucket, size_t depth)
{
	return depth ? bucket->callers[depth - 1] : bucket->leaf;
}

#endif
