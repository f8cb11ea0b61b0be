#include "convert/profile/profile.h"

/* A bucket's key holds a stack as its kind, above a location or a frame of the tree. */
#define ID_LIMIT (UINT32_C(1) << STACK_ID_BITS)
#define MAX_INTERVALS 40

void profile_needs_add(struct profile_needs *sum, struct profile_needs more)
{
	sum->addresses |= more.addresses || more.stacks || more.lines;
	sum->stacks |= more.stacks;
	sum->inlined |= more.inlined;
	sum->lines |= more.lines;
	sum->comm |= more.comm;
	sum->pid |= more.pid;
	sum->tid |= more.tid;
	sum->service |= more.service;
}

struct event_tally *profile_tally(struct profile *profile, uint32_t event)
{
	while (profile->events.count <= event)
		VECTOR_PUSH(&profile->events, (struct event_tally){ 0 });
	return &profile->events.items[event];
}

static uint32_t intern_context(struct profile *profile, const struct context *context)
{
	const uint32_t index =
		table_intern(&profile->contexts, key_bytes(context, sizeof(*context), 0));
	*(struct context *)table_value(&profile->contexts, index) = *context;
	return index;
}

uint32_t profile_find_context(struct profile *profile, const struct thread *thread)
{
	struct context context = { 0 };
	if (profile->needs.pid)
		context.pid = thread->process->pid;
	if (profile->needs.tid)
		context.tid = thread->tid;
	if (profile->needs.comm)
		context.comm = thread_comm(thread);
	if (profile->needs.by == SPLIT_PID)
		context.process_comm = thread_process_comm(profile->model, thread);
	if (profile->needs.service)
		context.service = process_state(thread->process)->service;
	if (profile->needs.service && !*context.service.text)
		context.service =
			service_of_program(thread_process_comm(profile->model, thread).text);
	return intern_context(profile, &context);
}

static bool keeps_stack(const struct profile *profile, const struct resolved *sample)
{
	return sample->stack && profile->needs.stacks && sample->stack->frames.count;
}

/* The bits of a bucket's key above the id of the stack's leaf. */
static uint32_t packed_kind(const struct stack *stack)
{
	const enum stack_kind kind = stack_is_truncated(stack) ? STACK_TRUNCATED :
				     stack->truncation	       ? STACK_MISSED :
								 STACK_COMPLETE;
	return (uint32_t)kind << STACK_ID_BITS;
}

static struct profile_stack unpack_stack(const struct profile *profile, uint32_t packed)
{
	struct profile_stack stack = { packed >> STACK_ID_BITS, packed % ID_LIMIT, STACK_ROOT };
	if (stack.kind != STACK_LEAF_ONLY) {
		stack.callers = stack.leaf;
		profile_step_out(profile, &stack);
	}
	return stack;
}

struct profile_stack profile_stack_of(struct profile *profile, const struct resolved *sample)
{
	if (!keeps_stack(profile, sample))
		return unpack_stack(profile, model_location_id(profile->model, sample->location));
	return unpack_stack(profile, packed_kind(sample->stack) |
					     stack_counter_intern(profile->stacks, sample));
}

void profile_add_truncations(struct profile *profile, struct truncation_tally more)
{
	struct truncation_tally *tally = table_ensure(
		&profile->truncations,
		key_pair(2 * more.cause + more.of_waits, more.blamed ? more.blamed->index + 1 : 0));
	profile->truncated_stacks += more.weight.samples;
	weight_add(&more.weight, tally->weight);
	*tally = more;
}

static void count_truncation(struct profile *profile, const struct resolved *sample)
{
	const struct stack *stack = sample->stack;
	const bool blames_binary = stack->truncation == TRUNCATION_NO_UNWIND_INFO ||
				   stack->truncation == TRUNCATION_NO_BINARY ||
				   stack->truncation == TRUNCATION_FRAME_POINTER;
	const struct binary *blamed = blames_binary ? stack->truncated_in : NULL;
	profile_add_truncations(
		profile, (struct truncation_tally){ stack->truncation,
						    blamed,
						    event_is_waits(sample->event),
						    { sample->count, sample->sample.period } });
}

static void count_stack(struct profile *profile, const struct resolved *sample)
{
	const struct stack *stack = sample->stack;
	struct event_tally *tally = profile_tally(profile, sample->event->index);
	tally->has_stacks = true;
	profile->python_stacks[stack->python] += sample->count;
	if (stack->truncation == TRUNCATION_NO_STACK) {
		weight_add(&tally->no_stack,
			   (struct weight){ sample->count, sample->sample.period });
	} else if (stack->truncation) {
		count_truncation(profile, sample);
	} else {
		profile->complete_stacks += sample->count;
	}
}

void profile_count_queued(struct profile *profile)
{
	struct profile_queue *queue = &profile->queue;
	uint32_t indexes[PROFILE_QUEUE_LENGTH];
	table_intern_all(&profile->model->locations, queue->locations, queue->count, indexes);
	for (size_t i = 0; i < queue->count; i++)
		queue->buckets[i].low |= indexes[i];
	stack_counter_settle(profile->stacks);
	table_intern_all(&profile->buckets, queue->buckets, queue->count, indexes);
	for (size_t i = 0; i < queue->count; i++)
		weight_add(table_value(&profile->buckets, indexes[i]), queue->weights[i]);
	queue->count = 0;
}

static struct error *finish(struct sample_sink *sink)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);
	for (size_t i = 0; i < profile->by_binary.count; i++) {
		const struct location whole = whole_of(profile->model->binaries.list.items[i]);
		if (!weight_is_none(profile->by_binary.items[i]))
			profile_queue_leaf(profile, PLAIN_KEY, whole, profile->by_binary.items[i]);
	}
	profile->by_binary.count = 0;
	profile_count_queued(profile);
	return NULL;
}

/* The length is not known beforehand, so intervals grow: 1, 5, 10, 50 ms and so on. */
static void widen_intervals(struct profile *profile)
{
	profile_count_queued(profile);
	uint64_t leading = profile->interval;
	while (leading >= 10)
		leading /= 10;
	const uint32_t factor = leading == 1 ? 5 : 2;
	profile->interval *= factor;
	struct table narrow = profile->buckets;
	table_init(&profile->buckets, sizeof(struct weight));
	for (uint32_t i = 0; i < narrow.count; i++) {
		struct key key = *table_key(&narrow, i);
		key.high = (key.high & ~(uint64_t)UINT32_MAX) | (uint32_t)key.high / factor;
		weight_add(table_ensure(&profile->buckets, key),
			   *(struct weight *)table_value(&narrow, i));
	}
	table_deinit(&narrow);
}

static uint32_t interval_at(struct profile *profile, uint64_t elapsed)
{
	elapsed -= profile->needs.origin;
	while (elapsed / profile->interval >= MAX_INTERVALS)
		widen_intervals(profile);
	return (uint32_t)(elapsed / profile->interval);
}

void profile_extend(struct profile *profile, uint64_t end)
{
	if (profile->needs.by != SPLIT_TIME || end <= profile->latest ||
	    (int64_t)(end - profile->needs.origin) <= 0)
		return;
	profile->latest = end - 1;
	interval_at(profile, profile->latest);
}

static uint32_t slot_of(struct profile *profile, const struct resolved *sample)
{
	if (profile->needs.by == SPLIT_CMDLINE)
		return cmdlines_number(&profile->cmdlines, sample->thread->process->pid);
	if (profile->needs.by != SPLIT_TIME)
		return profile->needs.by == SPLIT_CPU ? sample->sample.where.cpu : 0;
	return interval_at(profile, sample->elapsed);
}

/* The weight comes in two parts, as gcc would pass a whole one through memory, which stalls. */
static inline void add_to_slot(struct profile *profile, const struct resolved *sample,
			       uint32_t slot, uint64_t samples, uint64_t period)
{
	const struct weight weight = { samples, period };
	struct key key = profile_key(profile, sample->event->index, slot, sample->thread);
	if (keeps_stack(profile, sample)) {
		key.low |= packed_kind(sample->stack);
		stack_counter_add(profile->stacks, sample, key, weight);
	} else {
		profile_add_leaf(profile, key, sample->location, weight);
	}
}

/* Each interval gets its part of a wait's time, and the last one counts the wait. */
static void spread_wait(struct profile *profile, const struct resolved *wait)
{
	const uint32_t last = slot_of(profile, wait);
	const uint64_t end = wait->elapsed + 1 - profile->needs.origin;
	for (uint64_t from = end - wait->sample.period, to; from < end; from = to) {
		const uint32_t slot = (uint32_t)(from / profile->interval);
		to = slot == last ? end : (slot + 1) * profile->interval;
		add_to_slot(profile, wait, slot, slot == last ? wait->count : 0, to - from);
	}
}

static void take_sample(struct sample_sink *sink, const struct resolved *sample)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);
	const uint64_t period = sample->sample.period;
	profile_add_idle(profile, sample->event->index, sample->thread, sample->location, period);
	if (sample->stack)
		count_stack(profile, sample);
	profile->latest = MAX(profile->latest, sample->elapsed);
	if (!sample->record && profile->needs.by == SPLIT_TIME)
		spread_wait(profile, sample);
	else
		add_to_slot(profile, sample, slot_of(profile, sample), sample->count, period);
}

/* Counts the records that tell of loss and throttling. */
static void take_record(struct sample_sink *sink, const struct record *record)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, sink);
	struct cursor body = record_body(record_span(record));
	const struct event *named;
	if (profile->needs.by == SPLIT_CMDLINE)
		cmdlines_apply(&profile->cmdlines, record);
	switch (record->type) {
	case PERF_RECORD_LOST:
		named = event_table_by_id(&profile->model->recording->events, cursor_u64(&body));
		profile_tally(profile, named ? named->index : record->event)->lost_records +=
			lost_record_count(record_span(record));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		profile_tally(profile, record->event)->lost_samples +=
			lost_record_count(record_span(record));
		break;
	case PERF_RECORD_THROTTLE:
		profile_tally(profile, record->event)->throttled++;
		break;
	default:
		break;
	}
}

uint64_t profile_lost(struct profile *profile, const struct event *event)
{
	if (event->has_totals)
		return event->totals.lost + event->totals.dropped_samples;
	/* perf's closing LOST_SAMPLES records repeat its LOST records, so only one kind counts. */
	uint64_t by_records = 0, by_samples = 0;
	VECTOR_FOR_EACH (tally, &profile->events) {
		by_records += tally->lost_records;
		by_samples += tally->lost_samples;
	}
	const struct event_tally *tally = profile_tally(profile, event->index);
	return by_samples >= by_records ? tally->lost_samples : tally->lost_records;
}

void profile_add_bucket(struct profile *profile, const struct bucket *bucket)
{
	const struct profile_stack stack = bucket->stack;
	const uint32_t id = stack.kind == STACK_LEAF_ONLY ?
				    stack.leaf :
				    stack_tree_child(&profile->tree, stack.callers, stack.leaf);
	const uint64_t context = intern_context(profile, bucket->context);
	weight_add(
		table_ensure(&profile->buckets,
			     key_pair((uint64_t)bucket->event << 32 | bucket->slot,
				      context << 32 | (uint32_t)stack.kind << STACK_ID_BITS | id)),
		bucket->weight);
}

struct bucket profile_bucket(const struct profile *profile, uint32_t index)
{
	const struct key key = *table_key(&profile->buckets, index);
	return (struct bucket){
		.event = (uint32_t)(key.high >> 32),
		.slot = (uint32_t)key.high,
		.context = table_value(&profile->contexts, (uint32_t)(key.low >> 32)),
		.weight = *(const struct weight *)table_value(&profile->buckets, index),
		.stack = unpack_stack(profile, (uint32_t)key.low),
	};
}

void profile_scale(struct profile *profile, uint32_t event, uint64_t total)
{
	struct weight all = { 0 }, so_far = { 0 };
	for (uint32_t i = 0; i < profile_bucket_count(profile); i++) {
		const struct bucket bucket = profile_bucket(profile, i);
		if (bucket.event == event)
			weight_add(&all, bucket.weight);
	}
	/* The running sum is what is rounded, so that the parts add up. */
	uint64_t given = 0;
	for (uint32_t i = 0; all.period && i < profile_bucket_count(profile); i++) {
		if (profile_bucket(profile, i).event != event)
			continue;
		struct weight *weight = table_value(&profile->buckets, i);
		weight_add(&so_far, *weight);
		const double scaled =
			(double)so_far.period / (double)all.period * (double)total + 0.5;
		const uint64_t due = scaled < (double)total ? (uint64_t)scaled : total;
		weight->period = due - given;
		given = due;
	}
}

void profile_init(struct profile *profile, struct model *model, struct profile_needs needs)
{
	needs.comm |= needs.by != SPLIT_NONE && needs.by < SPLIT_CPU;
	needs.pid |= needs.by == SPLIT_PID || needs.by == SPLIT_TID;
	needs.tid |= needs.by == SPLIT_TID;
	*profile = (struct profile){
		.sink = { .sample = take_sample, .after_record = take_record, .finish = finish },
		.model = model,
		.needs = needs,
		.interval = NS_PER_MS,
	};
	address_counts_init(&profile->by_address);
	table_init(&profile->buckets, sizeof(struct weight));
	table_init(&profile->contexts, sizeof(struct context));
	cmdlines_init(&profile->cmdlines);
	stack_tree_init(&profile->tree);
	profile->stacks = stack_counter_create(&profile->tree, &profile->buckets);
	table_init(&profile->truncations, sizeof(struct truncation_tally));
}

void profile_deinit(struct profile *profile)
{
	stack_counter_destroy(profile->stacks);
	table_deinit(&profile->buckets);
	table_deinit(&profile->contexts);
	cmdlines_deinit(&profile->cmdlines);
	stack_tree_deinit(&profile->tree);
	table_deinit(&profile->truncations);
	VECTOR_FREE(&profile->by_binary);
	address_counts_deinit(&profile->by_address);
	VECTOR_FREE(&profile->events);
}

void profile_restart(struct profile *profile, uint64_t origin)
{
	struct cmdlines cmdlines;
	cmdlines_init(&cmdlines);
	cmdlines_carry(&cmdlines, &profile->cmdlines, &profile->model->tasks);
	profile_deinit(profile);
	profile_init(profile, profile->model, profile->needs);
	cmdlines_deinit(&profile->cmdlines);
	profile->cmdlines = cmdlines;
	profile->needs.origin = origin;
}
