#include "convert/profile/stack_counter.h"

#include "libutil/os/background.h"
#include "libutil/os/job_queue.h"

#define BATCH_FRAMES (32 * KIB)
#define RECENT_STACKS 64

struct queued_stack {
	struct key key;
	struct weight weight;
	uint32_t tid;
	uint32_t depth;
};

struct stack_batch {
	struct job job;
	VECTOR(struct queued_stack) stacks;
	VECTOR(uint32_t) locations; /* Of each stack in turn, from its root. */
};

struct recent_frame {
	uint32_t location;
	uint32_t id; /* In the tree. */
};

/* A thread's last stack, from the root. Its next one mostly starts alike. */
struct recent_stack {
	VECTOR(struct recent_frame) frames;
};

struct stack_counter {
	struct stack_batch *filling;
	struct stack_batch batches[2];
	bool has_handed_over;
	struct job_queue queue;
	struct stack_tree *tree;
	struct table *buckets;
	struct recent_stack recent[RECENT_STACKS]; /* By tid. */
};

static uint32_t intern(struct stack_counter *counter, uint32_t tid, const uint32_t *locations,
		       size_t depth)
{
	struct recent_stack *recent = &counter->recent[tid % RECENT_STACKS];
	const size_t limit = MIN(recent->frames.count, depth);
	size_t shared = 0;
	while (shared < limit && recent->frames.items[shared].location == locations[shared])
		shared++;
	recent->frames.count = shared;
	uint32_t frame = shared ? recent->frames.items[shared - 1].id : STACK_ROOT;
	for (size_t i = shared; i < depth; i++) {
		frame = stack_tree_child(counter->tree, frame, locations[i]);
		VECTOR_PUSH(&recent->frames, (struct recent_frame){ locations[i], frame });
	}
	return frame;
}

static void count_batch(void *context, struct job *job, size_t worker)
{
	(void)worker;
	struct stack_counter *counter = context;
	struct stack_batch *batch = CONTAINER_OF(job, struct stack_batch, job);
	const uint32_t *locations = batch->locations.items;
	VECTOR_FOR_EACH (stack, &batch->stacks) {
		stack->key.low |= intern(counter, stack->tid, locations, stack->depth);
		locations += stack->depth;
	}
	VECTOR_FOR_EACH (stack, &batch->stacks)
		weight_add(table_ensure(counter->buckets, stack->key), stack->weight);
	batch->stacks.count = batch->locations.count = 0;
}

struct stack_counter *stack_counter_create(struct stack_tree *tree, struct table *buckets)
{
	struct stack_counter *counter = must_calloc(1, sizeof(*counter));
	counter->tree = tree;
	counter->buckets = buckets;
	counter->filling = counter->batches;
	job_queue_init(&counter->queue, (struct job_steps){ .work = count_batch }, counter);
	return counter;
}

void stack_counter_destroy(struct stack_counter *counter)
{
	job_queue_deinit(&counter->queue);
	for (size_t i = 0; i < ARRAY_SIZE(counter->batches); i++) {
		VECTOR_FREE(&counter->batches[i].stacks);
		VECTOR_FREE(&counter->batches[i].locations);
	}
	for (size_t i = 0; i < RECENT_STACKS; i++)
		VECTOR_FREE(&counter->recent[i].frames);
	free(counter);
}

static void take_back(struct stack_counter *counter)
{
	if (counter->has_handed_over)
		job_queue_take(&counter->queue);
	counter->has_handed_over = false;
}

/* One at a time, as each builds on the last. With no thread, it is counted when it is taken. */
static void hand_over(struct stack_counter *counter)
{
	take_back(counter);
	if (!counter->queue.threads.count)
		job_queue_start(&counter->queue, MIN(background_spare_cpus(), 1));
	job_queue_add(&counter->queue, &counter->filling->job, true);
	counter->has_handed_over = true;
	counter->filling = &counter->batches[counter->filling == counter->batches];
}

static void put_locations(struct stack_batch *batch, const struct stack *stack)
{
	const size_t depth = stack->frames.count;
	VECTOR_RESERVE(&batch->locations, depth);
	uint32_t *locations = batch->locations.items + batch->locations.count;
	for (size_t i = 0; i < depth; i++)
		locations[i] = stack->frames.items[depth - 1 - i].location;
	batch->locations.count += depth;
}

void stack_counter_add(struct stack_counter *counter, const struct resolved *sample, struct key key,
		       struct weight weight)
{
	struct stack_batch *batch = counter->filling;
	VECTOR_PUSH(&batch->stacks, (struct queued_stack){ key, weight, sample->thread->tid,
							   (uint32_t)sample->stack->frames.count });
	put_locations(batch, sample->stack);
	if (batch->locations.count >= BATCH_FRAMES)
		hand_over(counter);
}

void stack_counter_settle(struct stack_counter *counter)
{
	take_back(counter);
	count_batch(counter, &counter->filling->job, 0);
}

uint32_t stack_counter_intern(struct stack_counter *counter, const struct resolved *sample)
{
	struct stack_batch *batch = counter->filling;
	stack_counter_settle(counter);
	put_locations(batch, sample->stack);
	batch->locations.count = 0;
	return intern(counter, sample->thread->tid, batch->locations.items,
		      sample->stack->frames.count);
}
