#include "record/capture/runtimes/python/remote.h"

/* The deepest stack that we read takes a third of it, and all of it some tens of milliseconds. */
#define MOST_EFFORT 400000
#define EFFORT_OF_A_CALL 16

void remote_begin(struct remote *remote, const struct python_process *process, uint32_t tid)
{
	size_t count = 0;
	for (size_t i = 0; remote->tid == tid && i < remote->piece_count; i++) {
		if (remote->is_used[i])
			remote->ranges[count++] = remote->ranges[i];
	}
	memset(remote->is_used, 0, count);
	remote->piece_count =
		memory_read_ranges(remote->proc, tid, remote->ranges, count, remote->pieces) /
		REMOTE_PIECE_SIZE;
	remote->process = *process;
	remote->tid = tid;
	remote->has_failed = false;
	remote->effort_left = MOST_EFFORT;
	remote->last_piece = 0;
}

/* A piece lies within one page, so it is there whole or not at all. */
static size_t find_piece(struct remote *remote, uint64_t start)
{
	for (size_t i = 0; i < remote->piece_count; i++) {
		/* They are mostly wanted in the order that they came in. */
		const size_t index = (remote->last_piece + i) % remote->piece_count;
		if (remote->ranges[index].address == start)
			return index;
	}
	remote->effort_left -= EFFORT_OF_A_CALL;
	const size_t index = remote->piece_count % REMOTE_PIECES;
	remote->ranges[index] = (struct memory_range){ start, REMOTE_PIECE_SIZE };
	remote->has_failed = memory_read(remote->proc, remote->tid, start, remote->pieces[index],
					 REMOTE_PIECE_SIZE) != REMOTE_PIECE_SIZE;
	remote->piece_count = index + !remote->has_failed;
	return index;
}

void remote_copy(struct remote *remote, uint64_t address, void *out, size_t size)
{
	remote->has_failed |= --remote->effort_left < 0;
	for (size_t done = 0, part; done < size && !remote->has_failed; done += part) {
		const size_t offset = (address + done) % REMOTE_PIECE_SIZE;
		const size_t index = remote->last_piece =
			find_piece(remote, address + done - offset);
		remote->is_used[index] = true;
		part = MIN(size - done, REMOTE_PIECE_SIZE - offset);
		memcpy((uint8_t *)out + done, remote->pieces[index] + offset, part);
	}
	if (remote->has_failed)
		memset(out, 0, size);
}
