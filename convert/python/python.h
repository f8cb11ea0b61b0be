/*
 * python: gives each stack of a Python process the frames that the recorder read for it.
 * One that should have some and cannot is marked, and keeps its weight.
 */
#ifndef CONVERT_PYTHON_PYTHON_H
#define CONVERT_PYTHON_PYTHON_H

#include "convert/python/join.h"

struct python {
	struct joiner joiner;
	struct table threads;	    /* The last note of each. */
	VECTOR(uint64_t) functions; /* Of the note that is being read. */
};

void python_init(struct python *python, struct model *model);
void python_deinit(struct python *python);

/* Forgets the functions that no thread is in. No earlier location in them holds. */
void python_sweep(struct python *python);

/* Takes in any record but a sample. False if it is malformed. */
bool python_apply(struct python *python, const struct record *record);

static inline bool python_runs_in(struct process *process)
{
	return process_state(process)->evaluator;
}

/* These two are for a process that Python runs in. The sample's location follows its new leaf. */
void python_join_sample(struct python *python, struct resolved *sample, struct stack *stack);
/* For a wait that began at `since`, and has lasted until now. */
void python_join_wait(struct python *python, struct thread *thread, uint64_t since,
		      const struct stack *native, struct stack *stack);

#endif
