/*
 * proc: reads what /proc says of a task. `proc` is "/proc", or a fake one.
 * A reader returns false if the task is gone.
 */
#ifndef RECORD_OS_PROC_H
#define RECORD_OS_PROC_H

#include <sys/types.h>

#include "libutil/parse.h"
#include "libutil/perf/records.h"

/* All zeros is an empty list. */
struct id_list {
	VECTOR(uint32_t) ids;
};

void id_list_deinit(struct id_list *list);
/* Appends the names in a folder that are numbers: processes, threads or descriptors. */
PRINTF_LIKE(2, 3) void proc_list(struct id_list *list, const char *folder_format, ...);

struct proc_stat {
	char state;
	char comm[COMM_SIZE];
	bool is_exiting;
	bool has_not_execed; /* Since its fork. */
	uint32_t parent;
	uint32_t thread_count;
	uint32_t cpu;
	uint64_t start_ticks; /* Since boot. */
	uint64_t cpu_ticks;
	uint64_t faults;
	uint64_t stack_start; /* 0 if it is hidden from us. */
	uint64_t code_start;
};

bool proc_read_stat(const char *proc, uint32_t tid, struct proc_stat *out);
/* The same, but with the ticks and faults of all the threads of its process. */
bool proc_read_group_stat(const char *proc, uint32_t tid, struct proc_stat *out);

static inline bool proc_has_exited(const struct proc_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

struct proc_status {
	uint32_t pid;	    /* Of the thread's process. */
	uint32_t inner_pid; /* The same, as the process itself sees it. */
	uint32_t parent;
	uint32_t inner_tid;
	uid_t real_uid;
	uid_t file_uid;
	bool in_group; /* Its file accesses count as those of the group that was asked about. */
	uint64_t capabilities;
	bool has_seccomp;
	uint32_t seccomp_filters; /* 0 before Linux 5.9. */
	bool has_no_new_privileges;
	uint32_t tracer;
	/* Sets of signals. */
	uint64_t pending, blocked, ignored, caught;
};

static inline bool proc_has_signal(uint64_t set, int number)
{
	return set >> (number - 1) & 1;
}

bool proc_read_status(const char *proc, uint32_t tid, gid_t group, struct proc_status *out);
bool proc_read_comm(const char *proc, uint32_t pid, uint32_t tid, char comm[COMM_SIZE]);
/* Also false if the thread is running, or with errno set, if we may not know. */
bool proc_read_blocked_at(const char *proc, uint32_t tid, uint64_t *sp, uint64_t *ip);

/* The value of the first line "NAME: value" in `text`, up to the end of the text; or "". */
const char *proc_field(const char *text, const char *name);

MUST_CHECK struct error *proc_read_maps(const char *proc, uint32_t tid, struct buffer *text);
/* Parses a line of a maps file in place. */
bool proc_parse_mapping(char *line, struct mmap_record *out);
/* The same, but false unless it is of an executable mapping. */
bool proc_parse_code_mapping(char *line, struct mmap_record *out);

#endif
