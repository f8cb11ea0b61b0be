/*
 * followed: the threads and processes that are sampled, and the records of their births, names,
 * execs and deaths. Each is recorded when we notice it, and always before a sample needs it.
 */
#ifndef RECORD_TIMER_FOLLOWED_H
#define RECORD_TIMER_FOLLOWED_H

#include "record/timer/activity.h"
#include "record/timer/mappings.h"
#include "record/timer/weights.h"

struct followed_process {
	uint32_t pid;
	uint32_t thread_count;
	bool is_whole; /* Its new threads are followed too. */
	/* These two tell one program from the next. */
	uint64_t stack_start;
	uint64_t code_start;
	struct mappings mappings;
};

enum told_state { TOLD_NOTHING, TOLD_RUNNING, TOLD_READY, TOLD_BLOCKED };

struct followed_thread {
	struct task_id id;
	struct followed_process *process;
	uint32_t born_of; /* 0 once its birth is recorded. */
	char comm[COMM_SIZE];
	struct activity activity;
	enum presence presence; /* At its last poll. */
	struct account account;
	uint64_t polled_at;
	uint64_t ran_at;
	/* Of the ticks that have found it running, and await its stop. */
	unsigned hits;
	uint64_t weight;
	bool gave_way;
	bool awaits_retry; /* As it stood at no random place. */
	unsigned retries;
	enum told_state told; /* By the last switch record. */
	int64_t told_excess;  /* How much longer those have it run than it has. */
	bool was_denied;
};

struct followed {
	struct records *records;
	struct scheduler *scheduler;
	struct table threads;	/* Pointers, by tid. */
	struct table processes; /* Pointers, by pid. */
};

void followed_init(struct followed *followed, struct records *records, struct scheduler *scheduler);
void followed_deinit(struct followed *followed);

static inline struct followed_thread *followed_thread(const struct followed *followed, uint32_t tid)
{
	return table_pointer(&followed->threads, key_number(tid));
}

static inline struct followed_process *followed_process(const struct followed *followed,
							uint32_t pid)
{
	return table_pointer(&followed->processes, key_number(pid));
}

/* For a thread that was there before we looked. NULL if it has gone. */
struct followed_thread *followed_add_old(struct followed *followed, uint32_t pid, uint32_t tid);
/* For one that was born after `since`. */
void followed_add_new(struct followed *followed, uint32_t pid, uint32_t tid, uint32_t parent,
		      uint64_t since);
/* Once, before any other record of a new thread. It takes long, so its first sample comes first. */
void followed_record_birth(struct followed *followed, struct followed_thread *thread);
void followed_remove(struct followed *followed, struct followed_thread *thread);

/* Records a new program or name. `stat` is the thread's, with its process's faults. */
void followed_update(struct followed *followed, struct followed_thread *thread,
		     const struct proc_stat *stat);
/* For a thread that stands still: copies its stack, and records all that is needed to read it. */
void followed_prepare_stack(struct followed *followed, struct followed_thread *thread, uint64_t sp,
			    uint64_t ip);

#endif
