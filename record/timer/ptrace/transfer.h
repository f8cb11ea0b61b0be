/*
 * transfer: a read or a write that our stop has cut short, and the calls that do the rest of it.
 * Only a call that goes on until it has moved all its bytes is taken for one.
 */
#ifndef RECORD_TIMER_PTRACE_TRANSFER_H
#define RECORD_TIMER_PTRACE_TRANSFER_H

#include "record/timer/ptrace/detour.h"

struct transfer {
	struct detour detour;
	struct system_call call; /* With the kind and the arguments that a socketcall stands for. */
	uint64_t socketcall;	 /* Which one it is, or 0. */
	uint64_t vector;	 /* The address of its iovecs, if it has any. */
	size_t vector_count;
	uint64_t total;
	uint64_t done;
	uint64_t piece; /* What the call under way has been asked to move. */
};

/* False unless `call`, which has just ended, would have gone on without us. */
bool transfer_init(struct transfer *transfer, const struct tracee *tracee,
		   const struct registers *registers, const struct system_call *call);
/* Points the stopped thread at a call for the next piece. */
bool transfer_continue(struct transfer *transfer);
/* Points it back at the program, with the count so far. */
void transfer_end(const struct transfer *transfer);

#endif
