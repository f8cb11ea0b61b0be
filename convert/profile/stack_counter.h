/*
 * stack_counter: adds stacks to a profile's tree, and their weights to its buckets. That mostly
 * waits for memory, so it is done in batches, on another thread, and in the order they came.
 * The tree and the buckets are that thread's until stack_counter_settle().
 */
#ifndef CONVERT_PROFILE_STACK_COUNTER_H
#define CONVERT_PROFILE_STACK_COUNTER_H

#include "convert/model/resolved.h"
#include "convert/profile/counting.h"
#include "convert/profile/stack_tree.h"

struct stack_counter;

NEVER_NULL struct stack_counter *stack_counter_create(struct stack_tree *tree,
						      struct table *buckets);
void stack_counter_destroy(struct stack_counter *counter);

/* The bucket's key is `key` with the id of the stack's leaf. The sample must have frames. */
void stack_counter_add(struct stack_counter *counter, const struct resolved *sample, struct key key,
		       struct weight weight);
/* Returns once all that was added is counted. */
void stack_counter_settle(struct stack_counter *counter);
/* Settles, and gives the id of the stack's leaf. It counts nothing. */
uint32_t stack_counter_intern(struct stack_counter *counter, const struct resolved *sample);

#endif
