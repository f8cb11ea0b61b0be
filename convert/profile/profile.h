/*
 * profile: the sink that counts samples, split no finer than the outputs need, so that memory
 * follows the number of distinct things and not of samples. Every report is made from these same
 * counts.
 */
#ifndef CONVERT_PROFILE_PROFILE_H
#define CONVERT_PROFILE_PROFILE_H

#include <assert.h>

#include "convert/profile/address_counts.h"
#include "convert/profile/cmdlines.h"
#include "convert/profile/sample_sink.h"
#include "convert/profile/stack_counter.h"

enum split { SPLIT_NONE, SPLIT_COMM, SPLIT_PID, SPLIT_TID, SPLIT_CMDLINE, SPLIT_CPU, SPLIT_TIME };

struct profile_needs {
	bool addresses; /* Else only the binary is kept. */
	bool stacks;
	bool inlined;
	bool lines;
	bool comm, pid, tid, service;
	enum split by;
	uint64_t origin; /* Where the first interval starts, with --by time. */
};

/* Adds what another output needs; the split is not its to choose. */
void profile_needs_add(struct profile_needs *sum, struct profile_needs more);

/* Whose samples they were; what no output needs is zero. */
struct context {
	uint32_t pid;
	uint32_t tid;
	struct comm_text comm;
	struct comm_text process_comm; /* Its first thread's, with --by pid. */
	struct service_name service;
};

enum stack_kind {
	STACK_LEAF_ONLY, /* The event has no stacks, or no output needs them. */
	STACK_COMPLETE,
	STACK_TRUNCATED,
	STACK_MISSED, /* A wait whose stack was not caught: even the leaf is unknown. */
};

#define TRUNCATED_NAME "[truncated]"
#define NO_STACK_NAME "[no stack]"

/* What stands in for the missing frames of such a stack, or NULL. */
static inline const char *stack_mark(enum stack_kind kind)
{
	return kind == STACK_TRUNCATED ? TRUNCATED_NAME :
	       kind == STACK_MISSED    ? NO_STACK_NAME :
					 NULL;
}

/* Where a sample was. */
struct profile_stack {
	enum stack_kind kind;
	uint32_t leaf;	  /* A location. */
	uint32_t callers; /* The frame that called it, in the profile's tree; or STACK_ROOT. */
};

/* Samples that no output tells apart. */
struct bucket {
	uint32_t event;
	uint32_t slot; /* The CPU, the interval or the number of the command line, with --by. */
	const struct context *context;
	struct weight weight;
	struct profile_stack stack;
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
	bool of_waits;
	struct weight weight;
};

struct profile {
	struct sample_sink sink;
	struct model *model;
	struct profile_needs needs;
	struct profile_queue queue;
	/* Of the first event and context, which are mostly all there is; see profile_is_plain(). */
	VECTOR(struct weight) by_binary;  /* They become buckets as the sink finishes. */
	struct address_counts by_address; /* They do in name_profile(). */
	struct table buckets;		  /* struct weight */
	struct table contexts;		  /* struct context */
	struct stack_tree tree;		  /* Of locations. */
	struct stack_counter *stacks;	  /* It adds to `buckets` and `tree`. */
	VECTOR(struct event_tally) events;
	struct table truncations; /* struct truncation_tally */
	uint64_t complete_stacks;
	uint64_t truncated_stacks;
	uint64_t python_stacks[OUTCOME_COUNT];
	struct cmdlines cmdlines; /* With --by cmdline. */
	uint64_t interval;	  /* Of a slot, with --by time. */
	uint64_t latest;	  /* From the recording's start. */
};

void profile_init(struct profile *profile, struct model *model, struct profile_needs needs);
void profile_deinit(struct profile *profile);
/* Forgets all counts, and counts on from `origin`. The threads' tags must be cleared too. */
void profile_restart(struct profile *profile, uint64_t origin);

/* For other sinks: the sample's stack in the profile's tree. */
struct profile_stack profile_stack_of(struct profile *profile, const struct resolved *sample);

uint32_t profile_find_context(struct profile *profile, const struct thread *thread);

/* The thread's index in `contexts`. */
static inline uint32_t profile_context_of(struct profile *profile, struct thread *thread)
{
	if (!thread->tag)
		thread->tag = profile_find_context(profile, thread) + 1;
	return thread->tag - 1;
}

/* Makes the intervals of --by time reach to `end`, though no sample does. */
void profile_extend(struct profile *profile, uint64_t end);
/* Once a report has been built: scales an event's periods so that they add up to `total`. */
void profile_scale(struct profile *profile, uint32_t event, uint64_t total);

/* For a sum: these add what another profile has counted, once it has the sum's ids. */
void profile_add_bucket(struct profile *profile, const struct bucket *bucket);
void profile_add_truncations(struct profile *profile, struct truncation_tally more);

struct event_tally *profile_tally(struct profile *profile, uint32_t event);
/* All the samples of an event that were lost, by whichever count the input has. */
uint64_t profile_lost(struct profile *profile, const struct event *event);

/* These two are for when a report has been built. */
static inline uint32_t profile_bucket_count(const struct profile *profile)
{
	assert(!profile->by_address.regions.count);
	return profile->buckets.count;
}

struct bucket profile_bucket(const struct profile *profile, uint32_t index);

/* Moves to the caller: its location becomes the leaf. False, and no move, at the outermost frame.
 */
static inline bool profile_step_out(const struct profile *profile, struct profile_stack *stack)
{
	if (stack->callers == STACK_ROOT)
		return false;
	stack->leaf = stack_tree_value(&profile->tree, stack->callers);
	stack->callers = stack_tree_parent(&profile->tree, stack->callers);
	return true;
}

/* The rest are the steps that add one sample, for the sink and for flat runs. */

/* Empties the queue into the buckets. */
void profile_count_queued(struct profile *profile);

/* A bucket's key, so far without its stack. */
static inline struct key profile_key(struct profile *profile, uint32_t event, uint32_t slot,
				     struct thread *thread)
{
	return key_pair((uint64_t)event << 32 | slot, (uint64_t)profile_context_of(profile, thread)
							      << 32);
}

#define PLAIN_KEY ((struct key){ 0 })

/* True if such samples are counted in `by_binary` or `by_address`. */
static inline bool profile_is_plain(const struct profile *profile, struct key key)
{
	return key_equal(key, PLAIN_KEY) && !profile->needs.by;
}

/* True if that holds for every sample without a stack. */
static inline bool profile_is_all_plain(const struct profile *profile)
{
	const struct profile_needs *needs = &profile->needs;
	return profile->model->recording->events.list.count == 1 && !needs->by && !needs->comm &&
	       !needs->pid && !needs->tid && !needs->service;
}

static inline void profile_add_idle(struct profile *profile, uint32_t event,
				    const struct thread *thread, struct location location,
				    uint64_t period)
{
	if (!thread->tid && binary_is_in_kernel(location.binary))
		profile_tally(profile, event)->idle_period += period;
}

static inline void profile_queue_leaf(struct profile *profile, struct key key,
				      struct location location, struct weight weight)
{
	struct profile_queue *queue = &profile->queue;
	queue->locations[queue->count] = location_key(location);
	queue->buckets[queue->count] = key;
	queue->weights[queue->count] = weight;
	if (++queue->count == PROFILE_QUEUE_LENGTH)
		profile_count_queued(profile);
}

/* For a sample whose stack is not kept. */
static inline __attribute__((always_inline)) void profile_add_leaf(struct profile *profile,
								   struct key key,
								   struct location location,
								   struct weight weight)
{
	const bool is_plain = profile_is_plain(profile, key);
	if (profile->needs.addresses) {
		if (is_plain && address_counts_takes(weight))
			address_counts_add(&profile->by_address, location, weight.period);
		else
			profile_queue_leaf(profile, key, location, weight);
	} else if (is_plain) {
		while (profile->by_binary.count <= location.binary->index)
			VECTOR_PUSH(&profile->by_binary, (struct weight){ 0 });
		weight_add(&profile->by_binary.items[location.binary->index], weight);
	} else {
		key.low |= model_whole_binary(profile->model, location.binary);
		weight_add(table_ensure(&profile->buckets, key), weight);
	}
}

#endif
