#include "record/perf/samples.h"

/* A sample without a stack copy, behind a LOST record. */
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

static void put_other(struct samples *samples, struct event *event, struct span record)
{
	const uint32_t type = record_header(record.data).type;
	if (type == PERF_RECORD_LOST_SAMPLES ||
	    (type == PERF_RECORD_LOST && !(samples->setup->features & HAS_LOST_COUNT)))
		event->totals.lost += lost_record_count(record);
	if (capture_pressure(samples->capture) < PRESSURE_DROP_SAMPLES)
		capture_record(samples->capture, record);
}

static bool is_wanted(struct samples *samples, enum ring_kind kind, const struct event *event,
		      struct span record, const struct sample_id *where)
{
	if (event->is_off_cpu && where->pid == 0)
		return false;
	const bool has_twin = samples->setup->twin && event->index == 0;
	const bool is_twin = has_twin && short_tasks_is_twin(samples->short_tasks, where->id);
	if (has_twin &&
	    !short_tasks_choose(samples->short_tasks, is_twin, record_cpumode(record.data), where))
		return false;
	return !double_counters_has(samples->doubles,
				    (struct counter_kind){ kind, event->index, is_twin }, where);
}

/* Returns false, and leaves the record, if it is newer than `until`. */
static bool move_record(struct samples *samples, enum ring_kind kind, struct span record,
			uint64_t until)
{
	struct event *event = event_table_by_record(&samples->setup->events, record);
	const bool is_sample = record_header(record.data).type == PERF_RECORD_SAMPLE;
	struct sample sample;
	if (!event || !(is_sample ? sample_parse(&event->layout, record, &sample) :
				    sample_id_parse(&event->layout, record, &sample.where)))
		return true;
	if (sample.where.time > until) {
		samples->next_time = MIN(samples->next_time, sample.where.time);
		return false;
	}
	if (!is_sample)
		put_other(samples, event, record);
	else if (is_wanted(samples, kind, event, record, &sample.where))
		(record.data == samples->scratch.data ? capture_sample : capture_lend_sample)(
			samples->capture, event, record, &sample);
	return true;
}

static void release(struct samples *samples, enum ring_kind kind, struct ring *ring)
{
	if (ring->position == ring->tail)
		return;
	const size_t largest = event_setup_find(samples->setup, kind)->attr.sample_stack_user +
			       LARGEST_PLAIN_SAMPLE;
	samples->may_have_lost |= ring_release(ring, largest);
}

static void move_ring(struct samples *samples, enum ring_kind kind, struct ring *ring,
		      uint64_t until)
{
	const bool is_lent = capture_borrows(samples->capture);
	for (struct span record; ring_peek(ring, &samples->scratch, &record) &&
				 move_record(samples, kind, record, until);) {
		ring_skip(ring, record);
		if (!is_lent && ring->position - ring->tail > ring->size / 8)
			release(samples, kind, ring);
	}
	if (!is_lent)
		release(samples, kind, ring);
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

void samples_end_pass(struct samples *samples)
{
	capture_give_back(samples->capture);
	for (enum ring_kind kind = RING_SAMPLES; kind <= RING_WAIT_STACKS; kind++) {
		VECTOR_FOR_EACH (ring, &samples->rings->kinds[kind])
			release(samples, kind, ring);
	}
}
