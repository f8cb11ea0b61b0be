/* Adds up a profile's buckets in the rows of a report. */
#include "convert/report/report.h"

enum row_kind { ROW_BINARY, ROW_FUNCTION, ROW_UNNAMED, ROW_LINE, ROW_PYTHON, ROW_WAIT };

#define WHOLE_EVENT 0

#define NO_PART UINT32_MAX

/* The rows that a location counts in. */
struct ranked {
	uint32_t function;
	uint32_t part; /* If that is a merged [unknown], the function of its split; else NO_PART. */
	bool is_known;
};

/* The row that a function was last counted in, which is mostly the next one too. */
struct recent_row {
	uint64_t list; /* As list_key() gives it; no function's is 0. */
	size_t index;
};

struct builder {
	struct report *report;
	struct names *names;
	struct ranked *ranked;	  /* By location. */
	struct table row_indexes; /* By what the row is of, and the list that it is in. */
	struct table groups;	  /* An index into its event's groups, plus one. */
	VECTOR(struct recent_row) recent_rows; /* By function. */
	VECTOR(uint32_t) counted_for; /* By function: the last bucket that added to its total. */
};

/* Where a bucket's weight goes. */
struct place {
	uint32_t event;
	uint32_t group; /* WHOLE_EVENT, or a group's index plus one. */
};

static uint64_t list_key(struct place place, enum row_kind kind)
{
	return (uint64_t)place.group << 32 | (uint64_t)place.event << 3 | kind;
}

static inline struct row *row_for(struct builder *builder, struct rows *rows, struct place place,
				  enum row_kind kind, uint64_t subject, struct row fresh)
{
	size_t *index =
		table_ensure(&builder->row_indexes, key_pair(list_key(place, kind), subject));
	if (!*index) {
		VECTOR_PUSH(&rows->list, fresh);
		*index = rows->list.count;
	}
	return &rows->list.items[*index - 1];
}

static struct row *function_row(struct builder *builder, struct rows *rows, struct place place,
				enum row_kind kind, uint32_t id)
{
	while (builder->recent_rows.count <= id)
		VECTOR_PUSH(&builder->recent_rows, (struct recent_row){ 0 });
	struct recent_row *recent = &builder->recent_rows.items[id];
	if (recent->list == list_key(place, kind))
		return &rows->list.items[recent->index];
	const struct function *function = names_function(builder->names, id);
	struct row *row = row_for(builder, rows, place, kind, id,
				  (struct row){ .binary = function->binary,
						.function = function->name,
						.definition = function->definition });
	*recent = (struct recent_row){ list_key(place, kind), (size_t)(row - rows->list.items) };
	return row;
}

/* The function that rows have for one of a location's. */
static uint32_t as_ranked(struct builder *builder, uint32_t location, uint32_t function)
{
	return builder->report->options.merges_unnamed ?
		       function :
		       names_shown_function(builder->names, location, function);
}

static struct ranked look_up_ranked(struct builder *builder, uint32_t location)
{
	const uint32_t function = names_function_of(builder->names, location);
	struct ranked ranked = { as_ranked(builder, location, function), NO_PART, true };
	if (builder->report->options.merges_unnamed &&
	    !names_function(builder->names, function)->mangled)
		ranked.part = names_shown_function(builder->names, location, function);
	while (builder->counted_for.count < 2 * (size_t)builder->names->functions.count)
		VECTOR_PUSH(&builder->counted_for, 0);
	return ranked;
}

static inline struct ranked ranked_at(struct builder *builder, uint32_t location)
{
	if (!builder->ranked[location].is_known)
		builder->ranked[location] = look_up_ranked(builder, location);
	return builder->ranked[location];
}

/* True the first time that a bucket asks for a function. */
static inline bool is_first_for(struct builder *builder, uint32_t serial, uint32_t function,
				bool as_part)
{
	uint32_t *last = &builder->counted_for.items[2 * (size_t)function + as_part];
	const bool is_first = *last != serial;
	*last = serial;
	return is_first;
}

static struct binary *binary_at(const struct profile *profile, struct profile_stack stack)
{
	return model_location(profile->model, stack.leaf).binary;
}

struct profile_stack report_blocking_call(const struct profile *profile, struct profile_stack stack)
{
	while (binary_is_in_kernel(binary_at(profile, stack)) && profile_step_out(profile, &stack))
		continue;
	for (struct profile_stack call = stack, caller = stack; profile_step_out(profile, &caller);
	     call = caller) {
		const struct binary *binary = binary_at(profile, call);
		if (!starts_with(basename(binary->name), "lib"))
			break;
		if (binary_at(profile, caller) != binary)
			return call;
	}
	return stack;
}

static bool ranks_calls(const struct builder *builder, uint32_t event)
{
	return builder->report->options.symbols &&
	       event_is_waits(builder->report->events.items[event].event);
}

static void rank_wait(struct builder *builder, struct ranking *ranking, struct place place,
		      const struct bucket *bucket)
{
	struct names *names = builder->names;
	struct profile_stack stack = report_blocking_call(builder->report->profile, bucket->stack);
	const uint32_t call = ranked_at(builder, stack.leaf).function;
	const bool has_caller = profile_step_out(builder->report->profile, &stack);
	const uint32_t caller = ranked_at(builder, stack.leaf).function;
	const struct row fresh = {
		.binary = names_function(names, caller)->binary,
		.function = has_caller ? names_function(names, caller)->name : UNKNOWN_NAME,
		.definition = has_caller ? names_function(names, caller)->definition : NULL,
		.call = bucket->stack.kind == STACK_MISSED ? NO_STACK_NAME :
							     names_function(names, call)->name,
	};
	weight_add(&row_for(builder, &ranking->waits, place, ROW_WAIT,
			    (uint64_t)call << 32 | caller, fresh)
			    ->self,
		   bucket->weight);
}

static void rank_leaf(struct builder *builder, struct ranking *ranking, struct place place,
		      const struct bucket *bucket)
{
	struct binary *binary = model_location(builder->names->model, bucket->stack.leaf).binary;
	weight_add(&ranking->weight, bucket->weight);
	weight_add(&row_for(builder, &ranking->binaries, place, ROW_BINARY, binary->index,
			    (struct row){ .binary = binary })
			    ->self,
		   bucket->weight);
	if (!builder->report->options.symbols)
		return;
	const struct ranked leaf = ranked_at(builder, bucket->stack.leaf);
	weight_add(&function_row(builder, &ranking->functions, place, ROW_FUNCTION, leaf.function)
			    ->self,
		   bucket->weight);
	if (leaf.part != NO_PART)
		weight_add(&function_row(builder, &ranking->unnamed, place, ROW_UNNAMED, leaf.part)
				    ->self,
			   bucket->weight);
	if (ranks_calls(builder, place.event))
		rank_wait(builder, ranking, place, bucket);
}

/* The mark of a stack that lacks them counts as one, so that the shares add up. */
static bool is_python(const struct row *row)
{
	return row->binary->kind == BINARY_INTERPRETED ?
		       strcmp(row->function, NO_NATIVE_FRAMES_NAME) != 0 :
		       row->binary->kind == BINARY_ANONYMOUS &&
			       starts_with(row->function, PYTHON_PREFIX);
}

static void rank_stack(struct builder *builder, struct event_report *event,
		       const struct bucket *bucket, uint32_t serial)
{
	const struct place place = { bucket->event, WHOLE_EVENT };
	bool found_python = false;
	struct profile_stack stack = bucket->stack;
	do {
		const struct ranked ranked = ranked_at(builder, stack.leaf);
		const uint32_t id = ranked.function, part = ranked.part;
		if (part != NO_PART && is_first_for(builder, serial, part, true))
			weight_add(&function_row(builder, &event->all.unnamed, place, ROW_UNNAMED,
						 part)
					    ->total,
				   bucket->weight);
		if (!is_first_for(builder, serial, id, false))
			continue;
		struct row *row =
			function_row(builder, &event->all.functions, place, ROW_FUNCTION, id);
		weight_add(&row->total, bucket->weight);
		if (!is_python(row))
			continue;
		row = function_row(builder, &event->python, place, ROW_PYTHON, id);
		weight_add(&row->total, bucket->weight);
		if (!found_python)
			weight_add(&row->self, bucket->weight);
		found_python = true;
	} while (profile_step_out(builder->report->profile, &stack));
}

static bool has_line(struct builder *builder, struct profile_stack stack)
{
	return names_frames_of(builder->names, stack.leaf).items[0].file;
}

/* The interpreter's work, and that of code without lines, is done for the Python line above it. */
static struct profile_stack python_line(struct builder *builder, struct profile_stack leaf)
{
	struct profile_stack stack = leaf;
	if (!builder->report->profile->python_stacks[OUTCOME_JOINED] ||
	    (!binary_at(builder->report->profile, leaf)->is_interpreter && has_line(builder, leaf)))
		return leaf;
	while (profile_step_out(builder->report->profile, &stack)) {
		if (binary_at(builder->report->profile, stack)->kind == BINARY_INTERPRETED &&
		    has_line(builder, stack))
			return stack;
	}
	return leaf;
}

static void rank_line(struct builder *builder, struct event_report *event,
		      const struct bucket *bucket)
{
	struct profile_stack stack = bucket->stack;
	if (event_is_waits(event->event)) {
		stack = report_blocking_call(builder->report->profile, stack);
		profile_step_out(builder->report->profile, &stack);
	}
	stack = python_line(builder, stack);
	struct frame_name frame = names_frames_of(builder->names, stack.leaf).items[0];
	frame.function = as_ranked(builder, stack.leaf, frame.function);
	const struct function *function = names_function(builder->names, frame.function);
	/* The instances of a generic function share its lines, and so one row. */
	const uint64_t owner =
		frame.file ? key_text(function->name, function->binary->index).low : frame.function;
	const uint64_t subject =
		key_text(frame.file ? frame.file : "", owner ^ (uint64_t)frame.line << 32).low;
	const struct row fresh = { .binary = function->binary,
				   .function = function->name,
				   .definition = function->definition,
				   .file = frame.file,
				   .line = frame.line };
	struct row *row =
		row_for(builder, &event->lines, (struct place){ bucket->event, WHOLE_EVENT },
			ROW_LINE, subject, fresh);
	weight_add(&row->self, bucket->weight);
	if (row->definition != function->definition)
		row->definition = NULL;
}

static uint32_t group_for(struct builder *builder, struct event_report *event,
			  const struct bucket *bucket)
{
	const enum split by = builder->report->profile->needs.by;
	const struct context *context = bucket->context;
	const uint32_t number = by == SPLIT_PID ? context->pid :
				by == SPLIT_TID ? context->tid :
						  bucket->slot;
	const char *cmdline =
		by == SPLIT_CMDLINE ?
			cmdlines_text(&builder->report->profile->cmdlines, bucket->slot) :
			NULL;
	const struct key key = cmdline ? key_text(cmdline, ~(uint64_t)bucket->event) :
			       by == SPLIT_COMM || by == SPLIT_CMDLINE ?
					 key_text(context->comm.text, bucket->event) :
					 key_pair(bucket->event, number);
	uint32_t *index = table_ensure(&builder->groups, key);
	if (!*index) {
		VECTOR_PUSH(&event->groups,
			    (struct group){ .slot = bucket->slot, .cmdline = cmdline });
		*index = (uint32_t)event->groups.count;
	}
	/* Buckets are in the order they began, so a process ends up with the name it had last. */
	struct context *kept = &event->groups.items[*index - 1].context;
	*kept = *context;
	if (by == SPLIT_PID)
		kept->comm = context->process_comm;
	return *index;
}

static void rank_bucket(struct builder *builder, const struct bucket *bucket, uint32_t serial)
{
	const struct report *report = builder->report;
	struct event_report *event = &report->events.items[bucket->event];
	rank_leaf(builder, &event->all, (struct place){ bucket->event, WHOLE_EVENT }, bucket);
	if (report->options.symbols && event->tally.has_stacks)
		rank_stack(builder, event, bucket, serial);
	if (report->options.lines)
		rank_line(builder, event, bucket);
	if (report->profile->needs.by) {
		const uint32_t group = group_for(builder, event, bucket);
		rank_leaf(builder, &event->groups.items[group - 1].ranking,
			  (struct place){ bucket->event, group }, bucket);
	}
}

/* A quiet interval is a row too, so that the rows are a time line. */
static void fill_intervals(struct builder *builder, struct event_report *event)
{
	const struct profile *profile = builder->report->profile;
	const uint64_t last = (profile->latest - profile->needs.origin) / profile->interval;
	for (uint32_t slot = 0; !weight_is_none(event->all.weight) && slot <= last; slot++)
		group_for(builder, event,
			  &(struct bucket){ .event = event->event->index,
					    .slot = slot,
					    .context = &(struct context){ 0 } });
}

void report_rank(struct report *report, struct names *names)
{
	const struct profile *profile = report->profile;
	struct builder builder = { .report = report, .names = names };
	builder.ranked = must_calloc(profile->model->locations.count, sizeof(*builder.ranked));
	table_init(&builder.row_indexes, sizeof(size_t));
	table_init(&builder.groups, sizeof(uint32_t));
	for (uint32_t i = 0; i < profile_bucket_count(profile); i++) {
		const struct bucket bucket = profile_bucket(profile, i);
		rank_bucket(&builder, &bucket, i + 1);
	}
	VECTOR_FOR_EACH (event, &report->events) {
		if (profile->needs.by == SPLIT_TIME)
			fill_intervals(&builder, event);
	}
	table_deinit(&builder.row_indexes);
	table_deinit(&builder.groups);
	VECTOR_FREE(&builder.counted_for);
	free(builder.ranked);
	VECTOR_FREE(&builder.recent_rows);
}
