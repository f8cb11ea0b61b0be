#include "record/history/thread_states.h"

struct kept_record {
	uint64_t time;
	struct buffer bytes;
};

/* The latest of each; the records of different rings come in no order. */
struct waiter {
	uint64_t woke_at;
	struct kept_record last_switch;
	struct kept_record stack;
	struct kept_record python;
};

void thread_states_init(struct thread_states *states)
{
	*states = (struct thread_states){ 0 };
	table_init(&states->threads, sizeof(struct waiter));
}

/* With no `tasks`, forgets all. */
static void forget_exited(struct thread_states *states, const struct tasks *tasks)
{
	for (uint32_t i = states->threads.count; i--;) {
		const struct key key = *table_key(&states->threads, i);
		const struct thread *thread =
			tasks ? tasks_find_thread(tasks, (uint32_t)key.low) : NULL;
		/* A thread that called exec lives on under another tid. */
		if (thread && !thread->exit_number &&
		    tasks_find_process(tasks, thread->process->pid) == thread->process)
			continue;
		struct waiter *waiter = table_value(&states->threads, i);
		buffer_deinit(&waiter->last_switch.bytes);
		buffer_deinit(&waiter->stack.bytes);
		buffer_deinit(&waiter->python.bytes);
		table_remove(&states->threads, key);
	}
}

void thread_states_deinit(struct thread_states *states)
{
	forget_exited(states, NULL);
	table_deinit(&states->threads);
}

static struct waiter *waiter_of(struct thread_states *states, uint32_t tid)
{
	return table_ensure(&states->threads, key_number(tid));
}

static void keep_latest(struct kept_record *kept, struct span record, uint64_t time)
{
	if (time < kept->time)
		return;
	kept->time = time;
	kept->bytes.size = 0;
	buffer_put_span(&kept->bytes, record);
}

static void fold_kernel_record(struct thread_states *states, const struct event *event,
			       struct span record)
{
	const struct perf_event_header header = record_header(record.data);
	struct sample sample;
	const struct sample_id *where = &sample.where;
	if (header.type == PERF_RECORD_SAMPLE && sample_parse(&event->layout, record, &sample))
		keep_latest(&waiter_of(states, where->tid)->stack, record, where->time);
	if ((header.type != PERF_RECORD_SWITCH && header.type != PERF_RECORD_SWITCH_CPU_WIDE) ||
	    !sample_id_parse(&event->layout, record, &sample.where))
		return;
	struct waiter *waiter = waiter_of(states, where->tid);
	keep_latest(&waiter->last_switch, record, where->time);
	if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		waiter->woke_at = MAX(waiter->woke_at, where->time);
}

void thread_states_fold(struct thread_states *states, const struct event_table *events,
			struct span records, const struct tasks *tasks)
{
	struct cursor run = cursor_over(records, false);
	for (struct span record; record_next(&run, &record);) {
		const uint32_t type = record_header(record.data).type;
		const struct event *event =
			type < NOTE_FIRST ? event_table_by_record(events, record) : NULL;
		struct note_record note;
		if (event && event->is_off_cpu)
			fold_kernel_record(states, event, record);
		else if (type == NOTE_WAIT_STACK && note_record_parse(record, &note))
			keep_latest(&waiter_of(states, note.tid)->stack, record, note.other_time);
		else if (type == NOTE_PYTHON_WAIT && note_record_parse(record, &note))
			keep_latest(&waiter_of(states, note.tid)->python, record, note.other_time);
		else if (type == NOTE_SWITCHES_LOST && note_record_parse(record, &note))
			states->unsure_until = note.other_time;
	}
	forget_exited(states, tasks);
}

void thread_states_write(const struct thread_states *states, struct stream *stream)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	for (uint32_t i = 0; i < states->threads.count; i++) {
		const struct waiter *waiter = table_value(&states->threads, i);
		if (waiter->last_switch.time < states->unsure_until)
			continue;
		if (waiter->stack.time > MAX(waiter->woke_at, states->unsure_until))
			buffer_put_span(&body, buffer_span(&waiter->stack.bytes));
		if (waiter->python.time > MAX(waiter->woke_at, states->unsure_until))
			buffer_put_span(&body, buffer_span(&waiter->python.bytes));
		buffer_put_span(&body, buffer_span(&waiter->last_switch.bytes));
		stream_put_if_full(stream, BLOCK_SAMPLES, &body);
	}
	stream_put(stream, BLOCK_SAMPLES, 0, &body);
}
