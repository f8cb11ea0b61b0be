/*
 * host: the machine and the run that a recording came from, and its form in a stream.
 * A NULL or a zero is "not known".
 */
#ifndef LIBUTIL_STREAM_HOST_H
#define LIBUTIL_STREAM_HOST_H

#include "libutil/buffer.h"

enum target_kind { TARGET_UNKNOWN, TARGET_COMMAND, TARGET_ATTACHED, TARGET_SYSTEM };

struct host {
	char *hostname;
	char *release; /* Of the kernel. */
	char *arch;    /* As uname -m. */
	char *cpu_name;
	char *cpu_id;
	char *boot_id;
	char *version; /* Of the recorder. */
	char *target;  /* What was recorded, for titles: "gzip -k big.file". */
	char *sampler; /* "perf" or "timer". */
	uint64_t target_kind;
	uint64_t children_left_out; /* Of -p without --tree. */
	uint64_t cpus_available;
	uint64_t cpus_online;
	uint64_t memory_kb;
	uint64_t page_size;
	uint64_t start_time;	  /* When sampling began, on the records' clock. */
	uint64_t wall_time;	  /* The same instant, in nanoseconds since the epoch. */
	VECTOR(char *) arguments; /* The recorder's command line. */
};

void host_deinit(struct host *host);
/* The body of a BLOCK_HOST. Arguments that would not fit a block are left out. */
void host_put(struct buffer *body, const struct host *host);
void host_parse(struct span body, struct host *host);

#endif
