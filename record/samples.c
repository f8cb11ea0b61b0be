#include "record/samples.h"

#include "record/registers.h"

#define BRANCH_WORDS 3
/* A sample without a stack dump, behind a LOST record. */
#define LARGEST_PLAIN_SAMPLE (10 * KIB)

void samples_deinit(struct samples *samples)
{
	buffer_deinit(&samples->scratch);
}

void samples_refresh(struct samples *samples)
{
	for (enum ring_kind kind = RING_SAMPLES; kind <= RING_WAIT_STACKS; kind++) {
		VECTOR_FOR_EACH (ring, &samples->rings->kinds[kind])
			ring_refresh(ring);
	}
	samples->next_time = 0;
}

static void note_kernel_hit(struct samples *samples, uint64_t address)
{
	uint64_t *cached = &samples->kernel_hits[(address ^ address >> 12) % KERNEL_HITS_CACHED];
	if (*cached == address)
		return;
	*cached = address;
	VECTOR_PUSH(&samples->tracker->outbox->batch->kernel_hits, address);
}

static void note_kernel_hits(struct samples *samples, const struct sample_tail *tail)
{
	uint64_t context = 0;
	for (size_t i = 0; i < tail->callchain.size / sizeof(uint64_t); i++) {
		const uint64_t entry = span_u64(tail->callchain, i);
		if (callchain_is_marker(entry))
			context = entry;
		else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
			note_kernel_hit(samples, entry);
	}
	/* Every CPU that records branches has its kernel in the upper half. */
	for (size_t i = 0; i < tail->branches.size / sizeof(uint64_t); i++) {
		if (i % BRANCH_WORDS < 2 && span_u64(tail->branches, i) > INT64_MAX)
			note_kernel_hit(samples, span_u64(tail->branches, i));
	}
}

static void put_with_dump(struct samples *samples, struct event *event, struct span record,
			  const struct sample_id *where, const struct sample_tail *tail,
			  bool is_shed)
{
	struct dump dump = { .tid = where->tid,
			     .bytes = tail->stack,
			     .field_from = tail->stack_from,
			     .field_to = tail->stack_to };
	sample_register(&tail->user_registers, event->attr.sample_regs_user, STACK_POINTER,
			&dump.address);
	if (is_shed)
		event->totals.dropped_stacks++;
	else
		dump.bytes.size = tracker_cut_stack(
			samples->tracker,
			&(struct stack_read){ where->tid, where->time, dump.address, dump.bytes });
	packer_put_sample(&samples->tracker->outbox->packer, record, &dump, is_shed);
}

static void put_sample(struct samples *samples, struct event *event, struct span record,
		       const struct sample *sample)
{
	struct outbox *outbox = samples->tracker->outbox;
	const enum pressure pressure = outbox_pressure(outbox);
	if (pressure >= PRESSURE_SHED_SAMPLES) {
		event->totals.dropped_samples++;
		return;
	}
	tracker_sampled(samples->tracker, sample->where.pid, sample->where.tid);
	struct packer *packer = outbox_packer(outbox);
	outbox->batch->sample_count += !event->is_off_cpu;
	if (samples->names_kernel && record_cpumode(record.data) == PERF_RECORD_MISC_KERNEL)
		note_kernel_hit(samples, sample->ip);

	struct sample_tail tail;
	const bool has_tail =
		event->layout.has_tail && sample_parse_tail(&event->layout, record, false, &tail);
	if (has_tail && samples->names_kernel)
		note_kernel_hits(samples, &tail);
	if (has_tail && tail.stack_room)
		put_with_dump(samples, event, record, &sample->where, &tail,
			      pressure == PRESSURE_SHED_STACKS);
	else
		packer_put(packer, record);
}

static void put_other(struct samples *samples, struct event *event, struct span record)
{
	struct outbox *outbox = samples->tracker->outbox;
	const uint32_t type = record_header(record.data).type;
	if (type == PERF_RECORD_LOST_SAMPLES ||
	    (type == PERF_RECORD_LOST && !(samples->plan->features & HAS_LOST_COUNT)))
		event->totals.lost += lost_record_count(record);
	if (outbox_pressure(outbox) < PRESSURE_SHED_SAMPLES)
		packer_put(outbox_packer(outbox), record);
}

/* Returns false, and leaves the record, if it is newer than `until`. */
static bool move_record(struct samples *samples, enum ring_kind kind, struct span record,
			uint64_t until)
{
	struct event *event = event_table_by_record(&samples->plan->events, record);
	const bool is_sample = record_header(record.data).type == PERF_RECORD_SAMPLE;
	struct sample sample;
	if (!event || !(is_sample ? sample_parse(&event->layout, record, &sample) :
				    sample_id_parse(&event->layout, record, &sample.where)))
		return true;
	if (sample.where.time > until) {
		samples->next_time = MIN(samples->next_time, sample.where.time);
		return false;
	}
	const bool is_idle_wait = event->is_off_cpu && sample.where.pid == 0;
	if (!is_sample)
		put_other(samples, event, record);
	else if (!is_idle_wait &&
		 !duplicates_has(samples->duplicates, kind, event->index, &sample.where))
		put_sample(samples, event, record, &sample);
	return true;
}

static void move_ring(struct samples *samples, enum ring_kind kind, struct ring *ring,
		      uint64_t until)
{
	const size_t largest =
		plan_find(samples->plan, kind)->attr.sample_stack_user + LARGEST_PLAIN_SAMPLE;
	for (struct span record; ring_peek(ring, &samples->scratch, &record) &&
				 move_record(samples, kind, record, until);) {
		ring_skip(ring, record);
		if (ring->position - ring->tail > ring->size / 8)
			samples->may_have_lost |= ring_release(ring, largest);
	}
	if (ring->position != ring->tail)
		samples->may_have_lost |= ring_release(ring, largest);
}

void samples_move(struct samples *samples, uint64_t until)
{
	if (until < samples->next_time)
		return;
	samples->next_time = UINT64_MAX;
	for (enum ring_kind kind = RING_SAMPLES; kind <= RING_WAIT_STACKS; kind++) {
		VECTOR_FOR_EACH (ring, &samples->rings->kinds[kind])
			move_ring(samples, kind, ring, until);
	}
}
