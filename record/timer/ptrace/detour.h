/*
 * detour: has a stopped thread make one system call of our choosing. The thread finds its own way
 * back, by a few instructions in the unused end of its vDSO, so it is safe if we die meanwhile.
 */
#ifndef RECORD_TIMER_PTRACE_DETOUR_H
#define RECORD_TIMER_PTRACE_DETOUR_H

#include "record/timer/ptrace/cpu.h"

struct detour {
	struct tracee tracee;
	struct registers registers; /* Where it returns to. */
	uint64_t code;		    /* 0 until it is in place. */
};

/* Where `size` bytes of data for the call will lie in the thread's memory. */
uint64_t detour_data_address(const struct detour *detour, size_t size);
/* The thread will get `base` plus what the call returns. On failure it is as it was. */
bool detour_enter(struct detour *detour, const struct system_call *call, struct span data,
		  uint64_t base);

/* Reads so many of the program's own words. */
bool detour_read_words(const struct detour *detour, uint64_t address, uint64_t *words,
		       size_t count);
void detour_put_words(const struct detour *detour, struct buffer *out, const uint64_t *words,
		      size_t count);

#endif
