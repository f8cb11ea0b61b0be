#include "convert/profile/timeline.h"

#include "convert/profile/adoption.h"

#define FINEST_TICK NS_PER_US

static struct timeline_series make_series(struct timeline *timeline, uint32_t event,
					  const struct timeline_thread *thread,
					  const struct comm_text *process_comm,
					  struct profile_stack stack)
{
	const struct timeline_series series = {
		.event = event,
		.thread = table_intern(&timeline->threads, key_pair(thread->pid, thread->tid)),
		.process = table_intern(&timeline->process_comms, key_text(process_comm->text, 0)),
		.stack = stack,
		.frame = stack.kind == STACK_LEAF_ONLY ?
				 STACK_ROOT :
				 stack_tree_child(&timeline->profile->tree, stack.callers,
						  stack.leaf),
	};
	*(struct timeline_thread *)table_value(&timeline->threads, series.thread) = *thread;
	*(struct comm_text *)table_value(&timeline->process_comms, series.process) = *process_comm;
	return series;
}

static uint32_t series_of(struct timeline *timeline, const struct resolved *sample)
{
	const struct profile_stack stack = profile_stack_of(timeline->profile, sample);
	const uint32_t context = profile_context_of(timeline->profile, sample->thread);
	const uint64_t leaf = (uint64_t)stack.kind << STACK_ID_BITS | stack.leaf;
	const uint32_t known = timeline->series.count;
	const uint32_t index = table_intern(&timeline->series,
					    key_pair((uint64_t)sample->event->index << 32 | context,
						     leaf << 32 | stack.callers));
	if (index < known)
		return index;
	const struct timeline_thread thread = {
		sample->thread->process->pid, sample->thread->tid, thread_comm(sample->thread),
		thread_process_comm(timeline->profile->model, sample->thread)
	};
	*(struct timeline_series *)table_value(&timeline->series, index) =
		make_series(timeline, sample->event->index, &thread, &thread.process_comm, stack);
	return index;
}

static bool is_wait(const struct timeline_entry *entry)
{
	return entry->to != entry->from;
}

/* A wait that crosses into another tick stays apart, so that a span gets just its part of it. */
static bool can_merge(const struct timeline_entry *a, const struct timeline_entry *b, uint64_t tick)
{
	return a->from / tick == b->from / tick && a->samples <= UINT32_MAX - b->samples &&
	       (!is_wait(b) || (b->to - 1) / tick == b->from / tick);
}

static void merge_entries(struct timeline *timeline)
{
	/* By series, the index plus one of its latest entry. */
	CLEANUP(freep) size_t *latest = must_calloc(timeline->series.count, sizeof(*latest));
	struct timeline_entry *items = timeline->entries.items;
	size_t kept = 0;
	VECTOR_FOR_EACH (entry, &timeline->entries) {
		if (!is_wait(entry))
			entry->to = entry->from -= entry->from % timeline->tick;
		const size_t earlier = latest[entry->series];
		if (earlier && can_merge(&items[earlier - 1], entry, timeline->tick)) {
			struct timeline_entry *sum = &items[earlier - 1];
			sum->to = MAX(sum->to, entry->to);
			sum->period = saturating_add(sum->period, entry->period);
			sum->samples += entry->samples;
		} else {
			items[kept++] = *entry;
			latest[entry->series] = kept;
		}
	}
	timeline->entries.count = kept;
}

/* Ticks are powers of ten, so that a span of whole ticks reads well. */
static void make_room(struct timeline *timeline, uint64_t now)
{
	const size_t goal = timeline->limit / 4 * 3;
	merge_entries(timeline);
	while (timeline->entries.count > goal &&
	       timeline->tick <= now / TIMELINE_LEAST_TICKS / 10) {
		timeline->tick *= 10;
		merge_entries(timeline);
	}
	if (timeline->entries.count > goal)
		timeline->limit = timeline->entries.count / 2 * 3 + 2;
}

static void take_sample(struct sample_sink *sink, const struct resolved *sample)
{
	struct timeline *timeline = timeline_of(sink);
	if (timeline->entries.count >= timeline->limit)
		make_room(timeline, sample->elapsed);
	struct timeline_entry entry = { .period = sample->sample.period,
					.samples = (uint32_t)MIN(sample->count, UINT32_MAX),
					.series = series_of(timeline, sample) };
	if (sample->record) {
		entry.to = entry.from = sample->elapsed - sample->elapsed % timeline->tick;
	} else {
		entry.to = sample->elapsed + 1;
		entry.from = entry.to - entry.period;
	}
	VECTOR_PUSH(&timeline->entries, entry);
}

static uint32_t adopt_series(struct timeline *timeline, const struct timeline *other,
			     const struct timeline_series *from, struct adoption *adoption)
{
	const struct timeline_series series = make_series(
		timeline, adoption->events[from->event], timeline_thread(other, from->thread),
		table_value(&other->process_comms, from->process),
		adoption_stack(adoption, from->stack));
	const uint32_t index =
		table_intern(&timeline->series, key_bytes(&series, sizeof(series), 0));
	*(struct timeline_series *)table_value(&timeline->series, index) = series;
	return index;
}

static void adopt(struct sample_sink *sink, struct sample_sink *other_sink,
		  struct adoption *adoption)
{
	struct timeline *timeline = timeline_of(sink);
	const struct timeline *other = timeline_of(other_sink);
	CLEANUP(freep) uint32_t *series = must_calloc(other->series.count, sizeof(*series));
	for (uint32_t i = 0; i < other->series.count; i++)
		series[i] = adopt_series(timeline, other, timeline_series(other, i), adoption);
	timeline->tick = MAX(timeline->tick, other->tick);
	/* A coarse tick may begin before the span that was asked for. */
	const uint64_t origin = (int64_t)adoption->shift < 0 ? -adoption->shift : 0;
	VECTOR_FOR_EACH (item, &other->entries) {
		struct timeline_entry entry = *item;
		entry.series = series[entry.series];
		entry.from = MAX(entry.from, origin) + adoption->shift;
		entry.to = MAX(entry.to, origin) + adoption->shift;
		if (!is_wait(&entry))
			entry.to = entry.from -= entry.from % timeline->tick;
		if (timeline->entries.count >= timeline->limit)
			make_room(timeline, entry.to);
		VECTOR_PUSH(&timeline->entries, entry);
	}
}

static int by_track_and_time(const void *left, const void *right, void *timeline)
{
	const struct timeline_entry *a = left, *b = right;
	const struct timeline_series *x = timeline_series(timeline, a->series),
				     *y = timeline_series(timeline, b->series);
	if (x->thread != y->thread)
		return COMPARE(x->thread, y->thread);
	if (x->event != y->event)
		return COMPARE(x->event, y->event);
	return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->series, b->series);
}

void timeline_make_tracks(struct timeline *timeline, const uint32_t *drawn_as)
{
	/* Naming gives a frame in folded code another location, once its caller tells which ran. */
	for (uint32_t i = 0; i < timeline->series.count; i++) {
		struct timeline_series *series = table_value(&timeline->series, i);
		series->event = drawn_as[series->event];
		if (series->frame != STACK_ROOT)
			series->stack.leaf =
				stack_tree_value(&timeline->profile->tree, series->frame);
	}
	if (timeline->tick > FINEST_TICK)
		merge_entries(timeline);
	if (timeline->entries.count)
		qsort_r(timeline->entries.items, timeline->entries.count,
			sizeof(struct timeline_entry), by_track_and_time, timeline);
	struct timeline_track *track = NULL;
	VECTOR_FOR_EACH (entry, &timeline->entries) {
		const struct timeline_series *series = timeline_series(timeline, entry->series);
		if (!track || track->thread != series->thread || track->event != series->event) {
			VECTOR_PUSH(
				&timeline->tracks,
				(struct timeline_track){ series->thread, series->event, entry, 0 });
			track = &timeline->tracks.items[timeline->tracks.count - 1];
		}
		track->count++;
	}
}

static void destroy(struct sample_sink *sink)
{
	struct timeline *timeline = timeline_of(sink);
	table_deinit(&timeline->threads);
	table_deinit(&timeline->process_comms);
	table_deinit(&timeline->series);
	VECTOR_FREE(&timeline->entries);
	VECTOR_FREE(&timeline->tracks);
	free(timeline);
}

struct timeline *timeline_create(struct profile *profile, size_t limit)
{
	struct timeline *timeline = must_calloc(1, sizeof(*timeline));
	timeline->sink =
		(struct sample_sink){ .sample = take_sample, .adopt = adopt, .destroy = destroy };
	timeline->profile = profile;
	timeline->tick = FINEST_TICK;
	timeline->limit = limit;
	table_init(&timeline->threads, sizeof(struct timeline_thread));
	table_init(&timeline->process_comms, sizeof(struct comm_text));
	table_init(&timeline->series, sizeof(struct timeline_series));
	return timeline;
}
