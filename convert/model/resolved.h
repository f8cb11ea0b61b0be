/*
 * resolved: a sample with its thread, its location and its stack, as counters and writers get it.
 */
#ifndef CONVERT_MODEL_RESOLVED_H
#define CONVERT_MODEL_RESOLVED_H

#include "convert/model/model.h"

/* Why a stack stops short of its thread's entry. */
enum truncation {
	TRUNCATION_NONE,
	TRUNCATION_COPY_FULL,
	TRUNCATION_PAGE_ABSENT,
	TRUNCATION_DROPPED,
	TRUNCATION_NO_MEMORY, /* The process was in exec or exit. */
	TRUNCATION_OTHER_STACK,
	TRUNCATION_GO_STACK,
	TRUNCATION_NO_UNWIND_INFO,
	TRUNCATION_NO_BINARY,
	TRUNCATION_NO_MAPPING,
	TRUNCATION_REGISTER,
	TRUNCATION_NO_USER_STATE, /* The kernel gave none of user space. */
	TRUNCATION_RED_ZONE,
	TRUNCATION_JIT_PROLOGUE,
	TRUNCATION_BAD_RULE,
	TRUNCATION_SKID, /* A precise address is in a function that the registers had left. */
	TRUNCATION_FRAME_POINTER,
	TRUNCATION_DEPTH_LIMIT,
	TRUNCATION_PYTHON_DEPTH,
	TRUNCATION_NO_USER_PART, /* It was not recorded, or is of a CPU that we cannot unwind. */
	TRUNCATION_EARLIER,  /* By the conversion that wrote the input, which does not say why. */
	TRUNCATION_NO_STACK, /* A wait whose stack was not caught; it has no frames at all. */
	TRUNCATION_COUNT,
};

/* Whether a stack has its Python frames, and why not. */
enum python_outcome {
	OUTCOME_NO_PYTHON,
	OUTCOME_JOINED,
	OUTCOME_RAN_ON,
	OUTCOME_WOKE,
	OUTCOME_DENIED,
	OUTCOME_MISFIT,
	OUTCOME_UNSUPPORTED,
	OUTCOME_COUNT,
};

struct stack_frame {
	uint64_t address; /* For a caller, one inside its call instruction; 0 if it has none. */
	uint64_t sp;	  /* The stack pointer while it ran; 0 unless it came from a stack copy. */
	uint32_t location;
};

/* Frames from the leaf to the root, the kernel's first. All zeros is an empty stack. */
struct stack {
	VECTOR(struct stack_frame) frames;
	size_t kernel_count;
	enum truncation truncation;
	enum python_outcome python;
	const struct binary *truncated_in; /* Where the walk ended, if that is part of the cause. */
};

static inline void stack_deinit(struct stack *stack)
{
	VECTOR_FREE(&stack->frames);
}

static inline void stack_clear(struct stack *stack)
{
	stack->frames.count = stack->kernel_count = 0;
	stack->truncation = TRUNCATION_NONE;
	stack->python = OUTCOME_NO_PYTHON;
	stack->truncated_in = NULL;
}

static inline bool stack_is_truncated(const struct stack *stack)
{
	return stack->truncation && stack->truncation != TRUNCATION_NO_STACK;
}

static inline void stack_push(struct stack *stack, uint32_t location, uint64_t address, uint64_t sp)
{
	VECTOR_PUSH(&stack->frames, (struct stack_frame){ address, sp, location });
}

struct resolved {
	const struct event *event;
	const struct record *record;	/* NULL for a wait. */
	const struct sample_tail *tail; /* NULL if the event has no such fields. */
	struct sample sample;
	uint64_t elapsed; /* From the recording's start; of a wait, its last nanosecond that counts.
			   */
	/* How many it stands for: 0 for the part of a wait that goes on, any in an aggregate. */
	uint64_t count;
	uint16_t cpumode;
	struct thread *thread;
	struct location location;
	const struct stack *stack; /* NULL if the event has no stacks, or no output needs them. */
};

#endif
