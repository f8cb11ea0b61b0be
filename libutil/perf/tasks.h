/*
 * tasks: follows threads and processes through fork, exec and exit, given in time order.
 * A process here is one program image: an exec or a reused pid makes a new one.
 * The kernel still samples a thread just after its exit record, so the last few thousand that
 * exited are kept, and no more. A pointer is valid until the table is next told of a change.
 */
#ifndef LIBUTIL_PERF_TASKS_H
#define LIBUTIL_PERF_TASKS_H

#include "libutil/perf/records.h"
#include "libutil/range_map.h"

#define TASKS_EXITED_KEPT 2048
#define TASKS_RECENT 256

struct process {
	uint32_t pid;
	uint32_t references; /* Its threads in the table. */
	uint32_t live_threads;
	struct range_map maps; /* A fork inherits them. What the ranges hold is up to the user. */
	bool has_ended;
	uint64_t user_data[]; /* Starts as zeros. */
};

struct thread {
	uint32_t tid;
	uint32_t tag;	      /* For the user; back to 0 when the comm or the process changes. */
	uint64_t exit_number; /* 0 while it lives. */
	uint64_t exited_at;
	struct process *process;
	char comm[COMM_SIZE]; /* Empty if not known. */
};

/* How a user keeps its own data of each process. Any function may be NULL. */
struct task_hooks {
	size_t data_size;
	/* `parent` is NULL if it is not known. */
	void (*forked)(void *context, struct process *child, struct process *parent, uint64_t time);
	/* `before` has ended, and is NULL if it is not known. */
	void (*execed)(void *context, struct process *process, struct process *before,
		       uint64_t time);
	/* Its last thread has exited, another has taken its pid, or it is being forgotten. */
	void (*ended)(void *context, struct process *process, uint64_t time);
};

struct tasks {
	struct table threads;		     /* Pointers, by tid. */
	struct table processes;		     /* Pointers, by pid. */
	struct thread *recent[TASKS_RECENT]; /* By tid, modulo their number. */
	struct task_hooks hooks;
	void *context;
	uint64_t time;	    /* Of the last record that was applied. */
	uint32_t open_gaps; /* While there is one, no name or mapping is trusted. */
	uint64_t gap_count;
	uint64_t exit_count;
	uint32_t exited[TASKS_EXITED_KEPT];
};

/* `hooks` may be NULL. */
void tasks_init(struct tasks *tasks, const struct task_hooks *hooks, void *context);
void tasks_deinit(struct tasks *tasks);

/* NULL if there is none. */
static inline struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid)
{
	return table_pointer(&tasks->processes, key_number(pid));
}

static inline struct thread *tasks_find_thread(const struct tasks *tasks, uint32_t tid)
{
	return table_pointer(&tasks->threads, key_number(tid));
}

NEVER_NULL struct thread *tasks_seek_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* The thread, made on the spot if it is new or its tid was last in another process. */
static inline struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread **recent = &tasks->recent[tid % TASKS_RECENT];
	if (!*recent || (*recent)->tid != tid || (*recent)->process->pid != pid)
		*recent = tasks_seek_thread(tasks, pid, tid);
	return *recent;
}

/* Takes in any record but a mapping, and passes over what is not about tasks. False if malformed.
 */
bool tasks_apply(struct tasks *tasks, struct span record, uint64_t time);
/* Enters a mapping of user space, and returns its process. */
NEVER_NULL struct process *tasks_map(struct tasks *tasks, const struct mmap_record *mmap,
				     void *owner, uint64_t value);

/* Each returns the thread that the record is about. */
NEVER_NULL struct thread *tasks_fork(struct tasks *tasks, const struct task_record *fork);
NEVER_NULL struct thread *tasks_comm(struct tasks *tasks, const struct comm_record *comm);
void tasks_exit(struct tasks *tasks, const struct task_record *exit);

/* Forgets every task, as after lost records. */
void tasks_clear(struct tasks *tasks);

#endif
