/*
 * running: the processes and threads of -p and -t, and whether they have ended.
 */
#ifndef RECORD_TARGET_RUNNING_H
#define RECORD_TARGET_RUNNING_H

#include "record/os/system.h"

struct running_task {
	uint32_t pid;
	uint32_t tid; /* 0 for the whole process. */
	uint64_t start_ticks;
};

/* All zeros is none. */
struct running {
	const struct system *system;
	VECTOR(struct running_task) targets;
	size_t ended_count;	 /* So many targets, from the first, are known to have ended. */
	size_t descendant_count; /* So many, at the end, were not named. */
	size_t thread_count;
};

/* Fails if none of them is there. Call running_deinit() whatever the outcome. */
MUST_CHECK struct error *running_find(struct running *running, const struct system *system,
				      const struct number_list *pids,
				      const struct number_list *tids);
void running_deinit(struct running *running);

/* For --tree. We are left out, with all that we start. */
void running_add_descendants(struct running *running);
/* The live children of the processes' main threads that are no targets; 0 if the kernel does not
 * list them. */
size_t running_count_children(const struct running *running);

bool running_includes(const struct running *running, uint32_t pid, uint32_t tid);
bool running_has_ended(struct running *running);

#endif
