/*
 * python_stack: the bytes of NOTE_PYTHON_STACK and NOTE_PYTHON_WAIT, as kprof-session(5) lays them
 * out. Each note holds all of its names, so it needs no other, and reads alike in either byte
 * order.
 */
#ifndef LIBUTIL_STREAM_PYTHON_STACK_H
#define LIBUTIL_STREAM_PYTHON_STACK_H

#include "libutil/buffer.h"
#include "libutil/cursor.h"

/* The first byte. Steps follow only the first two. */
enum python_status {
	PYTHON_COMPLETE,
	PYTHON_TOO_DEEP,    /* The outer frames are left out. */
	PYTHON_PRESENT,	    /* Only says that the process has an interpreter. */
	PYTHON_UNSUPPORTED, /* The same, of one whose frames we cannot read. */
	PYTHON_DENIED,
	PYTHON_UNREADABLE, /* Its memory made no sense. */
};

/* Steps lead from the innermost frame outwards. */
struct python_step {
	enum {
		STEP_EVALUATOR, /* One native call of the evaluator runs the frames since the last.
				 */
		STEP_NEW_FUNCTION,
		STEP_KNOWN_FUNCTION,
	} kind;
	uint64_t stack_address; /* Inside that evaluator's native frame; 0 if none is known. */
	uint64_t function;	/* A known one: how many new ones came before it. */
	const char *name;	/* These two are of a new one. */
	const char *file;
	uint32_t line; /* 0 for none. */
};

void python_step_put(struct buffer *out, const struct python_step *step);
/* False if it is cut short. */
bool python_step_parse(struct cursor *steps, struct python_step *out);

#endif
