/*
 * remote: an interpreter's memory during one read of a stack. None of it is trusted.
 * A failure sticks and later reads give zeros, so every walk ends, and is checked once.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_REMOTE_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_REMOTE_H

#include "record/capture/runtimes/python/layout.h"
#include "record/os/memory.h"

#define REMOTE_PIECE_SIZE KIB
#define REMOTE_PIECES 128
#define REMOTE_BATCH_SIZE (64 * KIB)

/* The interpreter of one process. */
struct python_process {
	uint32_t pid;
	uint64_t serial; /* No other process of the run has it, nor this one after an exec. */
	uint64_t runtime;
	uint64_t evaluator;
	const struct python_layout *layout; /* NULL if we cannot read it. */
};

struct remote {
	const char *proc;
	struct python_process process;
	uint32_t tid;
	bool has_failed;
	int64_t effort_left; /* Past it, all fails. */
	size_t piece_count;
	size_t last_piece;
	struct memory_range ranges[REMOTE_PIECES];
	bool is_used[REMOTE_PIECES];
	uint8_t pieces[REMOTE_PIECES][REMOTE_PIECE_SIZE];
	uint8_t batch[REMOTE_BATCH_SIZE];
};

/*
 * Forgets all that was read before. The thread waits for us, and mostly runs much as it last did,
 * so what its last read used is fetched anew at once, in one system call.
 */
void remote_begin(struct remote *remote, const struct python_process *process, uint32_t tid);
void remote_copy(struct remote *remote, uint64_t address, void *out, size_t size);
/*
 * Reads ranges of a few pages at most, past what is remembered, and puts them end to end. Returns
 * the size of those before the first that could not be read, which is no failure.
 */
size_t remote_gather(struct remote *remote, const struct memory_range *ranges, size_t count,
		     void *out);

static inline uint64_t remote_u64(struct remote *remote, uint64_t address)
{
	uint64_t value;
	remote_copy(remote, address, &value, sizeof(value));
	return value;
}

static inline uint32_t remote_u32(struct remote *remote, uint64_t address)
{
	uint32_t value;
	remote_copy(remote, address, &value, sizeof(value));
	return value;
}

static inline uint8_t remote_u8(struct remote *remote, uint64_t address)
{
	uint8_t value;
	remote_copy(remote, address, &value, sizeof(value));
	return value;
}

#endif
