/*
 * runtime: saves what a language's runtime knows of its own code, as notes among the sideband.
 * It is told of every process, in time order, and picks out its own.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_RUNTIME_H
#define RECORD_CAPTURE_RUNTIMES_RUNTIME_H

#include <sys/mman.h>

#include "record/output/round_builder.h"

/* What a runtime works with. It outlives the runtime. */
struct runtime_host {
	const char *proc;
	struct round_builder *rounds;
	bool jit; /* The user gave --jit. */
	bool drops_old_rounds;
	struct table asked; /* The pids that it is for: the target's, and their children. */
};

struct mapped_code {
	const struct mmap_record *mmap;
	uint64_t time;
	uint64_t born;	/* When the process began to run its program; 0 if that is not known. */
	bool is_binary; /* An ELF file that we have identified. */
	int fd;		/* Its file, if we hold that open; else -1. */
	uint64_t file_size;
	uint64_t since; /* Before `time`, if the process has had samples while it was unread. */
};

/* True for the kinds of memory in which runtimes generate code. */
static inline bool mapped_code_is_generated(const struct mapped_code *code)
{
	return !code->is_binary &&
	       (mmap_path_is_anonymous(code->mmap->path) || (code->mmap->flags & MAP_SHARED));
}

/* A runtime embeds it. */
struct runtime {
	void (*mapped)(struct runtime *self, const struct mapped_code *code);
	/* May be NULL. */
	void (*forked)(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time);
	/* By an exit or an exec, or as the recording ends. Every process does. */
	void (*ended)(struct runtime *self, uint32_t pid);
	/* Reads what has been written since the last poll. May be NULL, along with the next. */
	void (*poll)(struct runtime *self);
	/* The oldest time that a note of a later poll may bear; UINT64_MAX if it needs no polls. */
	uint64_t (*polled_until)(const struct runtime *self);
	void (*destroy)(struct runtime *self);
	/* Before a sample with a stack copy is written; `ip` is in user space. May be NULL. */
	void (*sampled)(struct runtime *self, const struct sample_id *where, uint64_t ip);
};

/* Each returns NULL if this run has no use for it. */
struct runtime *jitdump_create(const struct runtime_host *host);
struct runtime *jvm_create(const struct runtime_host *host);
struct runtime *perf_map_create(const struct runtime_host *host);
struct runtime *sampled_code_create(const struct runtime_host *host);
struct runtime *v8_logs_create(const struct runtime_host *host);

/* No language, but it needs to hear of the same things. */
NEVER_NULL struct runtime *cgroups_create(const struct runtime_host *host);

#endif
