#include "convert/order/order.h"

#include "convert/order/spill.h"

#define BATCH_RECORDS 512

/* A chunk that runs point into. */
struct held_chunk {
	struct chunk *chunk;
	size_t size;
	size_t runs;
};

/* Records in time order: in a held chunk, or else in the spill with one block at hand. */
struct run {
	struct record_list list;
	size_t next;
	uint64_t arrival;
	struct held_chunk *held;
	struct buffer block;
	uint64_t spill_offset, spill_end;
};

struct heap_entry {
	uint64_t time; /* Of the run's next record. */
	struct run *run;
};

struct heap {
	VECTOR(struct heap_entry) entries;
};

struct order {
	struct stage stage;
	struct heap heap;
	struct run *newest_run; /* NULL once it is used up. */
	uint64_t arrivals;
	size_t memory;
	size_t memory_limit;
	struct spill spill;
	VECTOR(uint64_t) barriers; /* The times of the records due that are no samples. */
};

static bool comes_before(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->time < b->time || (a->time == b->time && a->run->arrival < b->run->arrival);
}

static void heap_add(struct heap *heap, struct run *run)
{
	const struct heap_entry entry = { run->list.records.items[run->next].time, run };
	VECTOR_PUSH(&heap->entries, entry);
	struct heap_entry *entries = heap->entries.items;
	size_t at = heap->entries.count - 1;
	for (; at && comes_before(&entry, &entries[(at - 1) / 2]); at = (at - 1) / 2)
		entries[at] = entries[(at - 1) / 2];
	entries[at] = entry;
}

static inline void heap_replace_top(struct heap *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries.items;
	const size_t count = heap->entries.count;
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && comes_before(&entries[child + 1], &entries[child]);
		if (!comes_before(&entries[child], &entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

static size_t run_memory(const struct run *run)
{
	return sizeof(*run) + run->list.records.capacity * sizeof(struct record);
}

static void run_destroy(struct order *order, struct run *run)
{
	if (run->held) {
		order->memory -= run_memory(run);
		if (!--run->held->runs) {
			order->memory -= run->held->size;
			chunk_release(run->held->chunk);
			free(run->held);
		}
	}
	if (order->newest_run == run)
		order->newest_run = NULL;
	VECTOR_FREE(&run->list.records);
	buffer_deinit(&run->block);
	free(run);
}

static struct error *run_refill(struct order *order, struct run *run)
{
	run->next = 0;
	return spill_read(&order->spill, &run->spill_offset, &run->block, &run->list);
}

/* The top run has no record at hand: reads its next block, or drops it. */
static struct error *renew_top(struct order *order, struct heap *heap)
{
	struct run *run = heap->entries.items[0].run;
	if (run->spill_offset < run->spill_end) {
		TRY(run_refill(order, run));
		heap_replace_top(heap, (struct heap_entry){ run->list.records.items[0].time, run });
		return NULL;
	}
	heap->entries.count--;
	heap_replace_top(heap, heap->entries.items[heap->entries.count]);
	run_destroy(order, run);
	return NULL;
}

/* Passes on all of the heap's records up to the time `last`. */
static struct error *release(struct order *order, struct heap *heap, uint64_t last,
			     struct stage *to)
{
	struct record records[BATCH_RECORDS];
	while (heap->entries.count && heap->entries.items[0].time <= last) {
		size_t count = 0;
		bool used_up = false;
		while (count < BATCH_RECORDS && heap->entries.items[0].time <= last) {
			struct run *run = heap->entries.items[0].run;
			const struct record *record = &run->list.records.items[run->next++];
			records[count++] = *record;
			__builtin_prefetch(record->data);
			used_up = run->next == run->list.records.count;
			if (used_up)
				break;
			heap_replace_top(heap, (struct heap_entry){ record[1].time, run });
		}
		TRY(to->push(to, &(struct batch){ .records = records, .count = count }));
		if (used_up)
			TRY(renew_top(order, heap));
	}
	return NULL;
}

/* As release(), but run by run, and so only for samples. */
static struct error *release_unsorted(struct order *order, uint64_t last)
{
	struct heap *heap = &order->heap;
	struct stage *to = order->stage.next;
	while (heap->entries.count && heap->entries.items[0].time <= last) {
		struct run *run = heap->entries.items[0].run;
		const struct record *records = run->list.records.items;
		const size_t first = run->next, count = run->list.records.count;
		if (records[count - 1].time <= last)
			run->next = count;
		while (run->next < count && records[run->next].time <= last)
			run->next++;
		TRY(to->push(to, &(struct batch){ .records = records + first,
						  .count = run->next - first }));
		if (run->next == count)
			TRY(renew_top(order, heap));
		else
			heap_replace_top(heap, (struct heap_entry){ records[run->next].time, run });
	}
	return NULL;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* From one entry of the heap down. Runs that are not due cost nothing, however many they are. */
static void find_barriers(struct order *order, size_t index, uint64_t last)
{
	if (index >= order->heap.entries.count || order->heap.entries.items[index].time > last)
		return;
	const struct run *run = order->heap.entries.items[index].run;
	const struct record *end = run->list.records.items + run->list.records.count;
	for (const struct record *record = run->list.records.items + run->next;
	     record < end && record->time <= last; record++) {
		if (record->type != PERF_RECORD_SAMPLE)
			VECTOR_PUSH(&order->barriers, record->time);
	}
	find_barriers(order, 2 * index + 1, last);
	find_barriers(order, 2 * index + 2, last);
}

/* Passes on all up to the time `last`, and merges no more than the next stage needs. */
static struct error *pass_on(struct order *order, uint64_t last)
{
	struct stage *to = order->stage.next;
	if (order->spill.size || !to->takes_samples_unsorted || !to->takes_samples_unsorted(to))
		return release(order, &order->heap, last, to);
	order->barriers.count = 0;
	find_barriers(order, 0, last);
	VECTOR_SORT(&order->barriers, compare_times);
	VECTOR_FOR_EACH (time, &order->barriers) {
		TRY(release_unsorted(order, *time - 1));
		TRY(release(order, &order->heap, *time, to));
	}
	return release_unsorted(order, last);
}

/* Merges all the runs in memory into one in the spill. */
static struct error *spill_runs(struct order *order)
{
	struct heap all = order->heap, in_memory = { 0 };
	order->heap = (struct heap){ 0 };
	VECTOR_FOR_EACH (entry, &all.entries)
		heap_add(entry->run->held ? &in_memory : &order->heap, entry->run);
	VECTOR_FREE(&all.entries);

	struct run *run = must_calloc(1, sizeof(*run));
	run->arrival = order->arrivals++;
	run->spill_offset = order->spill.size;
	struct stage *spill = &order->spill.stage;
	struct error *err = release(order, &in_memory, UINT64_MAX, spill);
	VECTOR_FOR_EACH (entry, &in_memory.entries)
		run_destroy(order, entry->run);
	VECTOR_FREE(&in_memory.entries);
	if (!err)
		err = spill->finish(spill);
	run->spill_end = order->spill.size;
	if (!err)
		err = run_refill(order, run);
	if (err)
		run_destroy(order, run);
	else
		heap_add(&order->heap, run);
	return err;
}

static struct run *start_run(struct order *order, struct chunk *chunk)
{
	struct run *run = must_calloc(1, sizeof(*run));
	run->arrival = order->arrivals++;
	if (order->newest_run && order->newest_run->held->chunk == chunk) {
		run->held = order->newest_run->held;
	} else {
		run->held = must_calloc(1, sizeof(*run->held));
		*run->held = (struct held_chunk){ chunk_share(chunk), chunk->bytes.size, 0 };
		order->memory += run->held->size;
	}
	run->held->runs++;
	order->memory += run_memory(run);
	order->newest_run = run;
	return run;
}

/* `records` are in order. They join the newest run if they can. */
static void hold(struct order *order, struct chunk *chunk, const struct record *records,
		 size_t count)
{
	struct run *run = order->newest_run;
	const bool is_new =
		!run || run->held->chunk != chunk ||
		run->list.records.items[run->list.records.count - 1].time > records[0].time;
	if (is_new)
		run = start_run(order, chunk);
	order->memory -= run_memory(run);
	VECTOR_APPEND(&run->list.records, records, count);
	order->memory += run_memory(run);
	if (is_new)
		heap_add(&order->heap, run);
}

static struct error *push(struct stage *stage, const struct batch *batch)
{
	struct order *order = CONTAINER_OF(stage, struct order, stage);
	const struct record *records = batch->records;
	for (size_t from = 0, to = 1; from < batch->count; from = to++) {
		if (records[from].time) {
			while (to < batch->count && records[to].time >= records[to - 1].time)
				to++;
			hold(order, batch->chunk, records + from, to - from);
			continue;
		}
		while (to < batch->count && !records[to].time)
			to++;
		TRY(stage->next->push(stage->next, &(struct batch){ .records = records + from,
								    .count = to - from }));
	}
	if (batch->complete_before) {
		TRY(pass_on(order, batch->complete_before - 1));
		TRY(stage->next->push(
			stage->next, &(struct batch){ .complete_before = batch->complete_before }));
	}
	return order->memory > order->memory_limit ? spill_runs(order) : NULL;
}

static struct error *finish(struct stage *stage)
{
	struct order *order = CONTAINER_OF(stage, struct order, stage);
	TRY(pass_on(order, UINT64_MAX));
	return stage->next->finish(stage->next);
}

struct stage *order_create(struct stage *next, size_t memory_limit)
{
	struct order *order = must_calloc(1, sizeof(*order));
	order->stage = (struct stage){ .push = push, .finish = finish, .next = next };
	order->memory_limit = memory_limit;
	spill_init(&order->spill);
	return &order->stage;
}

void order_destroy(struct stage *stage)
{
	struct order *order = CONTAINER_OF(stage, struct order, stage);
	VECTOR_FOR_EACH (entry, &order->heap.entries)
		run_destroy(order, entry->run);
	VECTOR_FREE(&order->heap.entries);
	VECTOR_FREE(&order->barriers);
	spill_deinit(&order->spill);
	free(order);
}
