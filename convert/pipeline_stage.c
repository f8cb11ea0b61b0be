/* The pipeline's last stage: what becomes of each record, from the model to the sinks. */
#include "convert/pipeline.h"
#include "convert/profile/flat.h"
#include "convert/replay.h"

#define PREFETCHED_SIZE (4 * KIB)
#define CACHE_LINE 64

/* Calls a function of each sink that has it. */
#define TELL_SINKS(pipeline, function, ...)                              \
	do {                                                             \
		VECTOR_FOR_EACH (sink_, &(pipeline)->sinks) {            \
			if ((*sink_)->function)                          \
				(*sink_)->function(*sink_, __VA_ARGS__); \
		}                                                        \
	} while (0)

static struct error *set_start_time(struct pipeline *pipeline, uint64_t time)
{
	pipeline->start_time = time;
	TRY(filter_start(&pipeline->filter, time, pipeline->recording.host.wall_time));
	pipeline->profile.needs.origin =
		pipeline->filter.from - pipeline->filter.from % NS_PER_MS - pipeline->lead_time;
	return NULL;
}

struct error *pipeline_place_start(struct pipeline *pipeline)
{
	if (pipeline->is_placed)
		return NULL;
	pipeline->is_placed = true;
	return set_start_time(pipeline, pipeline->recording.host.start_time);
}

void pipeline_start_sinks(struct pipeline *pipeline, size_t first)
{
	pipeline->takers.count = 0;
	for (size_t i = 0; i < pipeline->sinks.count; i++) {
		struct sample_sink *sink = pipeline->sinks.items[i];
		if (i >= first && sink->start)
			sink->start(sink, unwinder_knows_machine(&pipeline->unwinder));
		if (sink->sample)
			VECTOR_PUSH(&pipeline->takers, sink);
	}
	VECTOR_PUSH(&pipeline->takers, NULL);
}

struct error *pipeline_finish_sinks(struct pipeline *pipeline)
{
	VECTOR_FOR_EACH (sink, &pipeline->sinks) {
		if ((*sink)->finish)
			TRY((*sink)->finish(*sink));
	}
	return NULL;
}

static struct error *start(struct pipeline *pipeline)
{
	pipeline->is_started = true;
	TRY(pipeline_place_start(pipeline));
	VECTOR_FOR_EACH (event, &pipeline->recording.events.list) {
		if ((*event)->is_off_cpu)
			pipeline->wait_event = *event;
	}
	pipeline_start_sinks(pipeline, 0);
	return NULL;
}

static uint64_t elapsed_at(const struct pipeline *pipeline, uint64_t time)
{
	return time > pipeline->start_time ? time - pipeline->start_time : 0;
}

static bool passes(struct pipeline *pipeline, const struct resolved *sample)
{
	return !pipeline->filter.is_active || filter_passes(&pipeline->filter, sample);
}

static inline void deliver(struct pipeline *pipeline, const struct resolved *sample)
{
	model_count_runtime(&pipeline->model, sample->thread->process);
	for (struct sample_sink **sink = pipeline->takers.items; *sink; sink++)
		(*sink)->sample(*sink, sample);
}

static void deliver_to_some(struct pipeline *pipeline, const struct resolved *sample,
			    bool to_copiers)
{
	for (struct sample_sink **sink = pipeline->takers.items; *sink; sink++) {
		if ((*sink)->copies_records == to_copiers)
			(*sink)->sample(*sink, sample);
	}
}

static struct error *take_wait(void *context, const struct wait *wait)
{
	struct pipeline *pipeline = context;
	struct model *model = &pipeline->model;
	const struct stack *stack = wait->stack;
	if (!stack || !stack->frames.count) {
		stack = &pipeline->stack;
		stack_clear(&pipeline->stack);
		stack_push(&pipeline->stack, model_whole_binary(model, model->unknown), 0, 0);
		pipeline->stack.truncation = TRUNCATION_NO_STACK;
	} else if (python_runs_in(wait->thread->process)) {
		python_join_wait(&pipeline->python, wait->thread, wait->since, stack,
				 &pipeline->stack);
		stack = &pipeline->stack;
	}
	const uint64_t from = elapsed_at(pipeline, wait->from), to = elapsed_at(pipeline, wait->to);
	struct resolved sample = {
		.event = pipeline->wait_event,
		.sample = { .where = { 0, wait->to, wait->thread->process->pid, wait->thread->tid,
				       wait->cpu },
			    .ip = stack->frames.items[0].address,
			    .period = filter_overlap(&pipeline->filter, from, to) },
		.elapsed = to,
		.count = !wait->goes_on,
		.cpumode = stack->kernel_count ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.thread = wait->thread,
		.location = model_location(model, stack->frames.items[0].location),
		.stack = stack,
	};
	if (!passes(pipeline, &sample) || !sample.sample.period)
		return NULL;
	sample.elapsed = MAX(from, pipeline->filter.from) + sample.sample.period - 1;
	deliver(pipeline, &sample);
	return NULL;
}

static void take_wait_stack(struct pipeline *pipeline, const struct record *record)
{
	struct note_record note;
	struct stack *stack = NULL;
	if (note_record_parse(record_span(record), &note))
		stack = waits_read_stack(&pipeline->waits, &note);
	if (stack)
		unwinder_wait(&pipeline->unwinder,
			      tasks_thread(&pipeline->model.tasks, note.pid, note.tid)->process,
			      &note, stack);
}

/* False if the record is malformed. */
static bool take_mapping(struct pipeline *pipeline, const struct record *record)
{
	struct mmap_record mmap;
	if (!mmap_record_parse(record_span(record), &mmap))
		return false;
	struct binary *binary = model_map(&pipeline->model, &mmap, record->time);
	if (binary)
		binary->is_supplied = supplied_has(&pipeline->supplied, binary->path);
	/* perf then names the file as we do, and trusts no mapping of a process that we do not. */
	if (binary && binary->kind == BINARY_FILE)
		mmap.path = binary->path;
	if (binary || mmap.cpumode != PERF_RECORD_MISC_USER)
		TELL_SINKS(pipeline, mapping, record, &mmap);
	return true;
}

static struct error *take_other(struct pipeline *pipeline, const struct record *record)
{
	if (pipeline->wait_event) {
		TRY(waits_apply(&pipeline->waits, record));
		if (record->type == NOTE_WAIT_STACK)
			take_wait_stack(pipeline, record);
	}
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		pipeline->recording.bad_records += !take_mapping(pipeline, record);
	} else {
		TELL_SINKS(pipeline, before_record, record);
		pipeline->recording.bad_records += !model_apply(&pipeline->model, record) ||
						   !python_apply(&pipeline->python, record);
	}
	TELL_SINKS(pipeline, after_record, record);
	return NULL;
}

/* --elf: the mappings go the way of any others, so that perf.data has them too. */
static struct error *supply_mappings(struct pipeline *pipeline, struct resolved *sample)
{
	struct model *model = &pipeline->model;
	struct process_state *state = process_state(sample->thread->process);
	CLEANUP(buffer_deinit) struct buffer records = { 0 };
	if (!state->has_supplied_mappings)
		supplied_put_records(&pipeline->supplied, sample->thread, &sample->event->layout,
				     &sample->sample.where, &records);
	state->has_supplied_mappings = true;
	struct cursor run = cursor_over(buffer_span(&records), false);
	for (struct span bytes; record_next(&run, &bytes);)
		TRY(take_other(pipeline, &(struct record){ bytes.data, sample->record->time,
							   sample->event->index, PERF_RECORD_MMAP2,
							   (uint16_t)bytes.size }));
	/* A small system runs everything in kernel mode, or does not say. */
	if (sample->cpumode < PERF_RECORD_MISC_USER &&
	    range_map_find(&pipeline->supplied.code, sample->sample.ip) &&
	    !model_mapping(model, sample->thread->process, sample->cpumode, sample->sample.ip))
		sample->cpumode = PERF_RECORD_MISC_USER;
	return NULL;
}

static inline void unwind(struct pipeline *pipeline, struct resolved *sample)
{
	if (sample->stack || !sample->tail || !event_has_stacks(sample->event))
		return;
	unwinder_sample(&pipeline->unwinder, sample, &pipeline->stack);
	sample->stack = &pipeline->stack;
	if (python_runs_in(sample->thread->process))
		python_join_sample(&pipeline->python, sample, &pipeline->stack);
}

struct counter {
	uint64_t last;	 /* As the input has it. */
	uint64_t passed; /* The sum of the increases that passed the filters. */
};

/*
 * As perf does, makes a sample of each counter that grew since the last. In perf.data the values
 * must grow by just what passed the filters, so with a filter a copy with those values is written.
 */
static void take_counter_values(struct pipeline *pipeline, struct resolved *sample)
{
	unwind(pipeline, sample);
	const struct span values = sample->tail->read;
	struct record written = *sample->record;
	uint8_t *written_values = NULL;
	if (pipeline->filter.is_active) {
		struct buffer *copy = &pipeline->sample_copy;
		copy->size = 0;
		buffer_put_span(copy, record_span(sample->record));
		written.data = copy->data;
		written_values = copy->data + (values.data - sample->record->data);
	}
	bool is_wanted = !pipeline->filter.is_active;
	struct resolved member = *sample;
	struct read_value read;
	for (size_t i = 0; sample_read_value(sample->event->attr.read_format, values, i, &read);
	     i++) {
		member.event = event_table_by_id(&pipeline->recording.events, read.id);
		if (!member.event)
			continue;
		/* Inherited counters share an id, but each thread reads its own. */
		const uint32_t tid = sample->event->attr.inherit ? sample->sample.where.tid : 0;
		struct counter *counter = table_ensure(&pipeline->counters, key_pair(tid, read.id));
		member.sample.period = read.value - counter->last;
		counter->last = read.value;
		if (member.sample.period && passes(pipeline, &member)) {
			model_count_runtime(&pipeline->model, member.thread->process);
			deliver_to_some(pipeline, &member, false);
			counter->passed += member.sample.period;
			is_wanted = true;
		}
		if (written_values)
			memcpy(written_values + read.value_offset, &counter->passed,
			       sizeof(counter->passed));
	}
	member = *sample;
	member.record = &written;
	if (is_wanted)
		deliver_to_some(pipeline, &member, true);
}

static inline struct error *take_sample(struct pipeline *pipeline, const struct record *record)
{
	struct model *model = &pipeline->model;
	const struct event *event = pipeline->recording.events.list.items[record->event];
	struct sample_tail tail;
	/* Every field is set below; zeroing it first would cost a tenth of the time. */
	struct resolved sample;
	sample.event = event;
	sample.record = record;
	sample.tail = event->layout.has_tail ? &tail : NULL;
	sample.stack = NULL;
	sample.count = 1;
	if (!sample_parse(&event->layout, record_span(record), &sample.sample) ||
	    (sample.tail &&
	     !sample_parse_tail(&event->layout, record_span(record), false, &tail))) {
		pipeline->recording.bad_records++;
		return NULL;
	}
	const struct sample_id *where = &sample.sample.where;
	if (!pipeline->start_time && where->time)
		TRY(set_start_time(pipeline, where->time));
	sample.cpumode = record_cpumode(record->data);
	sample.thread = tasks_thread(&model->tasks, where->pid, where->tid);
	if (pipeline->supplied.images.count)
		TRY(supply_mappings(pipeline, &sample));
	sample.location = model_locate(model, sample.thread->process, sample.cpumode,
				       sample.sample.ip, where->time);

	if (event->is_off_cpu) {
		if (sample.tail)
			unwinder_sample(
				&pipeline->unwinder, &sample,
				waits_next_stack(&pipeline->waits, where->tid, where->time));
		return NULL;
	}
	/* A flight recorder keeps whole blocks, so a few samples predate its window. */
	if (where->time < pipeline->start_time && pipeline->recording.has_monotonic_start)
		return NULL;
	/* One that comes too late for its interval counts in the next. */
	sample.elapsed = MAX(elapsed_at(pipeline, where->time), pipeline->interval_start);
	if (sample.tail && tail.read.size && (event->attr.read_format & PERF_FORMAT_ID)) {
		take_counter_values(pipeline, &sample);
		return NULL;
	}
	/* The join may change the leaf, which a filter looks at. */
	if (python_runs_in(sample.thread->process) || pipeline->judge)
		unwind(pipeline, &sample);
	if (!passes(pipeline, &sample))
		return NULL;
	unwind(pipeline, &sample);
	deliver(pipeline, &sample);
	return NULL;
}

/* True if a flat sample needs nothing but to be counted. */
static bool only_counts(const struct pipeline *pipeline)
{
	struct sample_sink *const *takers = pipeline->takers.items;
	return takers[0] == &pipeline->profile.sink && !takers[1] && !pipeline->profile.needs.by &&
	       !pipeline->filter.is_active && !pipeline->supplied.images.count &&
	       pipeline->start_time && !pipeline->interval_start;
}

/* The order in which locations are named decides between a function's names. */
static bool takes_samples_unsorted(const struct stage *stage)
{
	const struct pipeline *pipeline = CONTAINER_OF(stage, struct pipeline, stage);
	if (!pipeline->is_started || !only_counts(pipeline) ||
	    (pipeline->profile.needs.addresses && !profile_is_all_plain(&pipeline->profile)))
		return false;
	VECTOR_FOR_EACH (event, &pipeline->recording.events.list) {
		if (!event_is_flat(*event))
			return false;
	}
	return true;
}

/* Each step of a walk needs the last one's word, so the CPU cannot fetch a stack copy by itself. */
static inline void prefetch_record(const struct record *record)
{
	for (size_t at = 0; at < MIN(record->size, PREFETCHED_SIZE); at += CACHE_LINE)
		__builtin_prefetch(record->data + at, 0, 0);
	__builtin_prefetch(record->data + record->size - 1, 0, 0);
}

static struct error *push(struct stage *stage, const struct batch *batch)
{
	struct pipeline *pipeline = CONTAINER_OF(stage, struct pipeline, stage);
	if (!pipeline->is_started)
		TRY(start(pipeline));
	const bool counts_runs = only_counts(pipeline);
	for (size_t i = 0, run; i < batch->count; i += MAX(run, 1)) {
		const struct record *record = &batch->records[i];
		const bool is_sample = record->type == PERF_RECORD_SAMPLE;
		run = 0;
		if (is_sample && counts_runs &&
		    event_is_flat(pipeline->recording.events.list.items[record->event]))
			run = flat_count(&pipeline->profile, record, batch->count - i,
					 pipeline->start_time);
		if (run)
			continue;
		if (i + 1 < batch->count)
			prefetch_record(record + 1);
		TRY(is_sample ? take_sample(pipeline, record) : take_other(pipeline, record));
	}
	if (batch->count)
		pipeline->newest_time =
			MAX(pipeline->newest_time, batch->records[batch->count - 1].time);
	struct model *model = &pipeline->model;
	if (model->kernel->is_hit && pipeline->profile.needs.addresses)
		kernel_names_prepare(&model->kernel_names, &model->finder, model->kernel);
	VECTOR_FOR_EACH (sink, &pipeline->sinks) {
		if ((*sink)->after_batch)
			TRY((*sink)->after_batch(*sink));
	}
	return NULL;
}

static void take_aggregated(void *context, const struct resolved *sample)
{
	if (passes(context, sample))
		deliver(context, sample);
}

static struct error *finish(struct stage *stage)
{
	struct pipeline *pipeline = CONTAINER_OF(stage, struct pipeline, stage);
	const struct recording *recording = &pipeline->recording;
	if (!pipeline->is_started)
		TRY(start(pipeline));
	if (recording->aggregate.samples.count)
		replay_aggregate(&pipeline->model, take_aggregated, pipeline);
	TRY(waits_finish(&pipeline->waits,
			 recording->has_end ? recording->end.time : pipeline->newest_time));
	if (recording->has_end)
		profile_extend(&pipeline->profile,
			       MIN(elapsed_at(pipeline, recording->end.time), pipeline->filter.to));
	return pipeline_finish_sinks(pipeline);
}

void pipeline_init_stage(struct pipeline *pipeline)
{
	pipeline->stage = (struct stage){ .push = push,
					  .finish = finish,
					  .takes_samples_unsorted = takes_samples_unsorted };
	pipeline->first_stage = &pipeline->stage;
	table_init(&pipeline->counters, sizeof(struct counter));
	waits_init(&pipeline->waits, &pipeline->model, &pipeline->filter, take_wait, pipeline);
}
