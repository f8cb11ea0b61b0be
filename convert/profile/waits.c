#include "convert/profile/waits.h"

/* We hear of forks and exits of threads that are not followed: only a switch tells them apart. */
enum run_state { STATE_UNKNOWN, STATE_FORKED, STATE_RUNNING, STATE_BLOCKED, STATE_PREEMPTED };

struct thread_state {
	enum run_state state;
	uint64_t since;
	uint32_t cpu;
	bool has_stack;
	struct stack stack;
};

void waits_init(struct waits *waits, struct model *model, const struct filter *filter,
		struct error *(*report)(void *context, const struct wait *wait), void *context)
{
	*waits = (struct waits){
		.model = model, .filter = filter, .report = report, .context = context
	};
	table_init(&waits->threads, sizeof(struct thread_state));
}

void waits_deinit(struct waits *waits)
{
	for (uint32_t i = 0; i < waits->threads.count; i++)
		stack_deinit(&((struct thread_state *)table_value(&waits->threads, i))->stack);
	table_deinit(&waits->threads);
	stack_deinit(&waits->unwanted);
}

/* Accounts for the state that a thread leaves at `time`. */
static struct error *leave(struct waits *waits, struct thread *thread, struct thread_state *state,
			   uint64_t time)
{
	const uint64_t start = waits->model->recording->host.start_time;
	const uint64_t from = MAX(state->since, start);
	if (time <= from || state->state == STATE_UNKNOWN || state->state == STATE_FORKED)
		return NULL;
	if (filter_passes_task(waits->filter, thread, state->cpu)) {
		struct thread_times *times = &waits->times;
		*(state->state == STATE_RUNNING ? &times->running :
		  state->state == STATE_BLOCKED ? &times->blocked :
						  &times->preempted) +=
			filter_overlap(waits->filter, from - start, time - start);
	}
	if (state->state != STATE_BLOCKED)
		return NULL;
	return waits->report(waits->context,
			     &(struct wait){ thread, state->cpu, from, time, state->since,
					     state->has_stack ? &state->stack : NULL,
					     waits->is_sharing });
}

static struct error *apply_switch(struct waits *waits, const struct record *record)
{
	struct sample_id where;
	const struct event *event = waits->model->recording->events.list.items[record->event];
	/* The idle task waits for nothing, and a dead one for ever. */
	if (!sample_id_parse(&event->layout, record_span(record), &where) || !where.tid ||
	    where.tid == NO_TASK || where.time < waits->distrust_until)
		return NULL;
	struct thread *thread = tasks_thread(&waits->model->tasks, where.pid, where.tid);
	if (thread->exit_number)
		return NULL;
	struct thread_state *state = table_ensure(&waits->threads, key_number(where.tid));
	const uint16_t misc = record_header(record->data).misc;
	const bool is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (is_out && state->state == STATE_UNKNOWN)
		*state = (struct thread_state){ STATE_RUNNING, waits->distrust_until, where.cpu,
						state->has_stack, state->stack };
	if (!is_out && state->state == STATE_FORKED)
		state->state = STATE_PREEMPTED;
	if (state->cpu == NO_CPU)
		state->cpu = where.cpu;
	/* Two of a kind in a row mean that one was missed, and nothing is known in between. */
	if (is_out == (state->state == STATE_RUNNING))
		TRY(leave(waits, thread, state, where.time));
	state->has_stack &=
		is_out && state->state != STATE_BLOCKED && state->state != STATE_PREEMPTED;
	state->state = !is_out					  ? STATE_RUNNING :
		       misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED :
								    STATE_BLOCKED;
	state->since = where.time;
	state->cpu = where.cpu;
	return NULL;
}

static struct error *apply_task(struct waits *waits, const struct record *record)
{
	struct task_record task;
	if (!task_record_parse(record_span(record), &task) || task.is_synthetic)
		return NULL;
	struct thread_state *state = table_ensure(&waits->threads, key_number(task.tid));
	if (record->type == PERF_RECORD_FORK) {
		const bool is_early = record->time < MAX(waits->model->recording->host.start_time,
							 waits->distrust_until);
		*state = (struct thread_state){ is_early ? STATE_UNKNOWN : STATE_FORKED,
						record->time, NO_CPU, false, state->stack };
		return NULL;
	}
	struct thread *thread = tasks_find_thread(&waits->model->tasks, task.tid);
	if (thread && state->state == STATE_RUNNING)
		TRY(leave(waits, thread, state, record->time));
	stack_deinit(&state->stack);
	table_remove(&waits->threads, key_number(task.tid));
	return NULL;
}

/* A thread that calls exec takes the tid of the first thread, whose exit we have just seen. */
static void apply_comm(struct waits *waits, const struct record *record)
{
	struct comm_record comm;
	if (!comm_record_parse(record_span(record), &comm) || !comm.is_exec)
		return;
	const struct thread *first = tasks_find_thread(&waits->model->tasks, comm.tid);
	if (!first || !first->exit_number || record->time < waits->distrust_until)
		return;
	struct thread_state *state = table_ensure(&waits->threads, key_number(comm.tid));
	*state = (struct thread_state){ STATE_RUNNING, record->time, NO_CPU, false, state->stack };
}

static struct error *leave_all(struct waits *waits, uint64_t time)
{
	const struct tasks *tasks = &waits->model->tasks;
	for (uint32_t i = 0; i < waits->threads.count; i++) {
		struct thread_state *state = table_value(&waits->threads, i);
		struct thread *thread =
			tasks_find_thread(tasks, (uint32_t)table_key(&waits->threads, i)->low);
		/* A thread that called exec lives on under another tid. */
		if (thread && tasks_find_process(tasks, thread->process->pid) == thread->process)
			TRY(leave(waits, thread, state, time));
	}
	return NULL;
}

struct error *waits_finish(struct waits *waits, uint64_t time)
{
	TRY(leave_all(waits, time));
	for (uint32_t i = 0; i < waits->threads.count; i++) {
		struct thread_state *state = table_value(&waits->threads, i);
		state->state = STATE_UNKNOWN;
		state->has_stack = false;
	}
	return NULL;
}

struct error *waits_share(struct waits *waits, uint64_t time)
{
	waits->is_sharing = true;
	struct error *err = leave_all(waits, time);
	waits->is_sharing = false;
	return err;
}

void waits_restart(struct waits *waits, struct kept_stacks *kept)
{
	waits->times = (struct thread_times){ 0 };
	waits->abandoned = 0;
	/* A gap forgets threads, and then no exit of theirs is seen. */
	for (uint32_t i = waits->threads.count; i--;) {
		const struct key tid = *table_key(&waits->threads, i);
		struct thread_state *state = table_value(&waits->threads, i);
		if (state->state != STATE_UNKNOWN ||
		    tasks_find_thread(&waits->model->tasks, (uint32_t)tid.low))
			continue;
		stack_deinit(&state->stack);
		table_remove(&waits->threads, tid);
	}
	for (uint32_t i = 0; i < waits->threads.count; i++) {
		struct thread_state *state = table_value(&waits->threads, i);
		if (state->has_stack)
			VECTOR_PUSH(&kept->list, &state->stack);
	}
}

/* Up to the loss all is known; whether a thread woke during it is not. */
static struct error *apply_loss(struct waits *waits, const struct record *record)
{
	struct note_record note;
	if (!note_record_parse(record_span(record), &note))
		return NULL;
	for (uint32_t i = 0; i < waits->threads.count; i++) {
		const struct thread_state *state = table_value(&waits->threads, i);
		waits->abandoned += state->state == STATE_BLOCKED;
	}
	waits->distrust_until = MAX(waits->distrust_until, MAX(note.time, note.other_time));
	return waits_finish(waits, note.time);
}

struct error *waits_apply(struct waits *waits, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return apply_switch(waits, record);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return apply_task(waits, record);
	case PERF_RECORD_COMM:
		apply_comm(waits, record);
		return NULL;
	case NOTE_SWITCHES_LOST:
		return apply_loss(waits, record);
	default:
		return NULL;
	}
}

struct stack *waits_next_stack(struct waits *waits, uint32_t tid, uint64_t time)
{
	/* A thread switches out once more after its exit, and nothing would free that state. */
	const struct thread *thread = tasks_find_thread(&waits->model->tasks, tid);
	if (thread && thread->exit_number)
		return &waits->unwanted;
	struct thread_state *state = table_ensure(&waits->threads, key_number(tid));
	/* It runs, so if we think it waits, its waking was missed. */
	if (state->state == STATE_BLOCKED || state->state == STATE_PREEMPTED)
		*state = (struct thread_state){ STATE_RUNNING, time, state->cpu, false,
						state->stack };
	state->has_stack = time >= waits->distrust_until;
	return &state->stack;
}

struct stack *waits_read_stack(struct waits *waits, const struct note_record *note)
{
	struct thread_state *state = table_find(&waits->threads, key_number(note->tid));
	if (!state || state->state != STATE_BLOCKED || state->since > note->other_time ||
	    (state->has_stack && !state->stack.truncation))
		return NULL;
	state->has_stack = true;
	return &state->stack;
}
