#include "record/capture/runtimes/python/remote.h"

/* The deepest stack that we read takes a third of it, and all of it some tens of milliseconds. */
#define MOST_EFFORT 400000
#define EFFORT_OF_A_CALL 16
#define BATCH_RANGES 255
#define PAGE_SLOTS 64

/* The kernel pins a page for each range, which costs more than copying all of that page. */
struct batch {
	struct memory_range pages[BATCH_RANGES];
	size_t page_count;
	uint8_t page_of[BATCH_RANGES];
	size_t count;
};

/* Takes as many ranges as fit, and joins those that start in one page. */
static void fill_batch(struct batch *batch, const struct memory_range *ranges, size_t count)
{
	uint8_t slots[PAGE_SLOTS] = { 0 };
	size_t total = 0;
	batch->page_count = 0;
	for (batch->count = 0; batch->count < MIN(count, BATCH_RANGES); batch->count++) {
		const struct memory_range range = ranges[batch->count];
		const uint64_t number = range.address / SMALLEST_PAGE;
		uint8_t *slot = &slots[number % PAGE_SLOTS];
		const bool is_new = *slot >= batch->page_count ||
				    batch->pages[*slot].address / SMALLEST_PAGE != number;
		const struct memory_range page =
			is_new ? (struct memory_range){ range.address, 0 } : batch->pages[*slot];
		const uint64_t start = MIN(page.address, range.address);
		const size_t size = MAX((size_t)(page.address - start) + page.size,
					(size_t)(range.address - start) + range.size);
		total += size - page.size;
		if (total > REMOTE_BATCH_SIZE)
			return;
		if (is_new)
			*slot = (uint8_t)batch->page_count++;
		batch->pages[*slot] = (struct memory_range){ start, size };
		batch->page_of[batch->count] = *slot;
	}
}

size_t remote_gather(struct remote *remote, const struct memory_range *ranges, size_t count,
		     void *out)
{
	size_t done = 0;
	struct batch batch;
	for (; count; ranges += batch.count, count -= batch.count) {
		fill_batch(&batch, ranges, count);
		const size_t got = memory_read_ranges(remote->proc, remote->tid, batch.pages,
						      batch.page_count, remote->batch);
		if (!got)
			break;
		size_t starts[BATCH_RANGES] = { 0 };
		for (size_t i = 1; i < batch.page_count; i++)
			starts[i] = starts[i - 1] + batch.pages[i - 1].size;
		for (size_t i = 0; i < batch.count; i++) {
			const size_t page = batch.page_of[i];
			const size_t at = starts[page] +
					  (size_t)(ranges[i].address - batch.pages[page].address);
			if (at + ranges[i].size > got)
				return done;
			memcpy((uint8_t *)out + done, remote->batch + at, ranges[i].size);
			done += ranges[i].size;
		}
	}
	return done;
}

void remote_begin(struct remote *remote, const struct python_process *process, uint32_t tid)
{
	size_t count = 0;
	for (size_t i = 0; remote->tid == tid && i < remote->piece_count; i++) {
		if (remote->is_used[i])
			remote->ranges[count++] = remote->ranges[i];
	}
	memset(remote->is_used, 0, count);
	remote->process = *process;
	remote->tid = tid;
	remote->piece_count =
		remote_gather(remote, remote->ranges, count, remote->pieces) / REMOTE_PIECE_SIZE;
	remote->has_failed = false;
	remote->effort_left = MOST_EFFORT;
	remote->last_piece = 0;
}

/* A piece lies within one page, so it is there whole or not at all. */
static size_t find_piece(struct remote *remote, uint64_t start)
{
	/* They are mostly wanted in the order that they came in. */
	for (size_t i = 0, index = remote->last_piece; i < remote->piece_count; i++, index++) {
		index = index < remote->piece_count ? index : 0;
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
