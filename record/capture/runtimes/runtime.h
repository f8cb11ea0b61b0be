/*
 * runtime: saves what a language's runtime knows of its own code, as notes among the sideband.
 * It is told of every process, in time order, and picks out its own.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_RUNTIME_H
#define RECORD_CAPTURE_RUNTIMES_RUNTIME_H

#include "record/output/round_builder.h"

/* What a runtime works with. It outlives the runtime. */
struct runtime_host {
	const char *proc;
	struct round_builder *rounds;
	bool jit;	    /* The user gave --jit. */
	struct table asked; /* The pids that it is for: the target's, and their children. */
};

struct mapped_code {
	const struct mmap_record *mmap;
	uint64_t time;
	uint64_t born;	/* When the process began to run its program; 0 if that is not known. */
	bool is_binary; /* An ELF file that we have identified. */
	int fd;		/* Its file, if we hold that open; else -1. */
	uint64_t file_size;
};

/* A runtime embeds it. `forked` may be NULL. */
struct runtime {
	void (*mapped)(struct runtime *self, const struct mapped_code *code);
	/* May be NULL. */
	void (*forked)(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time);
	/* By an exit or an exec, or as the recording ends. Every process does. */
	void (*ended)(struct runtime *self, uint32_t pid);
	/* Reads what has been written since the last poll. */
	void (*poll)(struct runtime *self);
	/* The oldest time that a note of a later poll may bear; UINT64_MAX if it needs no polls. */
	uint64_t (*polled_until)(const struct runtime *self);
	void (*destroy)(struct runtime *self);
};

/* Each returns NULL if this run has no use for it. */
struct runtime *jitdump_create(const struct runtime_host *host);
struct runtime *jvm_create(const struct runtime_host *host);
struct runtime *perf_map_create(const struct runtime_host *host);
struct runtime *v8_logs_create(const struct runtime_host *host);

/* No language, but it needs to hear of the same things. */
NEVER_NULL struct runtime *cgroups_create(const struct runtime_host *host);

#endif
