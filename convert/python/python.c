#include "convert/python/python.h"

#include "libutil/stream/python_stack.h"

struct last_note {
	uint32_t type;
	uint64_t time, other_time;
	uint8_t status;
	struct python_frames frames;
};

void python_init(struct python *python, struct model *model)
{
	*python = (struct python){ 0 };
	joiner_init(&python->joiner, model);
	table_init(&python->threads, sizeof(struct last_note));
}

void python_deinit(struct python *python)
{
	for (uint32_t i = 0; i < python->threads.count; i++)
		python_frames_deinit(
			&((struct last_note *)table_value(&python->threads, i))->frames);
	table_deinit(&python->threads);
	VECTOR_FREE(&python->functions);
	joiner_deinit(&python->joiner);
}

void python_sweep(struct python *python)
{
	struct model *model = python->joiner.model;
	CLEANUP(interpreted_deinit) struct interpreted old = model->interpreted;
	interpreted_init(&model->interpreted);
	for (uint32_t i = 0; i < python->threads.count; i++) {
		struct last_note *note = table_value(&python->threads, i);
		VECTOR_FOR_EACH (offset, &note->frames.offsets)
			*offset = interpreted_take(&model->interpreted, &old, *offset);
	}
	joiner_deinit(&python->joiner);
	joiner_init(&python->joiner, model);
}

static bool read_steps(struct python *python, struct cursor *steps, struct python_frames *frames)
{
	python->functions.count = frames->offsets.count = frames->calls.count = 0;
	for (struct python_step step; cursor_left(steps);) {
		if (!python_step_parse(steps, &step))
			return false;
		if (step.kind == STEP_EVALUATOR) {
			VECTOR_PUSH(&frames->calls, (struct python_call){ step.stack_address,
									  frames->offsets.count });
			continue;
		}
		if (step.kind == STEP_NEW_FUNCTION) {
			step.function = python->functions.count;
			VECTOR_PUSH(&python->functions,
				    interpreted_offset(&python->joiner.model->interpreted,
						       step.name, step.file));
		}
		if (step.function >= python->functions.count)
			return false;
		VECTOR_PUSH(&frames->offsets, python->functions.items[step.function] + step.line);
	}
	if (frames->calls.count &&
	    frames->calls.items[frames->calls.count - 1].end == frames->offsets.count)
		return true;
	VECTOR_PUSH(&frames->calls, (struct python_call){ 0, frames->offsets.count });
	return frames->lacks_root || !frames->offsets.count;
}

static bool apply_note(struct python *python, const struct record *record)
{
	struct note_record note;
	if (!note_record_parse(record_span(record), &note) || !note.bytes.size)
		return false;
	struct process *process = tasks_find_process(&python->joiner.model->tasks, note.pid);
	if (!process)
		return true;
	struct cursor bytes = cursor_over(note.bytes, false);
	const uint8_t status = cursor_u8(&bytes);
	process_state(process)->evaluator = note.ip;
	process_state(process)->is_python_unsupported = status == PYTHON_UNSUPPORTED;
	if (!note.tid)
		return true;
	struct last_note *last = table_ensure(&python->threads, key_number(note.tid));
	*last = (struct last_note){ record->type, note.time, note.other_time, status,
				    last->frames };
	last->frames.lacks_root = status == PYTHON_TOO_DEEP;
	if (status > PYTHON_TOO_DEEP || read_steps(python, &bytes, &last->frames))
		return true;
	last->status = PYTHON_UNREADABLE;
	return false;
}

static void forget_thread(struct python *python, const struct record *record)
{
	struct task_record task;
	struct last_note *last = task_record_parse(record_span(record), &task) ?
					 table_find(&python->threads, key_number(task.tid)) :
					 NULL;
	if (!last)
		return;
	python_frames_deinit(&last->frames);
	table_remove(&python->threads, key_number(task.tid));
}

bool python_apply(struct python *python, const struct record *record)
{
	if (record->type == NOTE_PYTHON_STACK || record->type == NOTE_PYTHON_WAIT)
		return apply_note(python, record);
	if (record->type == PERF_RECORD_EXIT && python->threads.count)
		forget_thread(python, record);
	return true;
}

/* `note` is NULL if none was made for this stack, for which the reason is `absence`. */
static void join(struct python *python, struct process *process, const struct last_note *note,
		 enum python_outcome absence, struct stack *stack)
{
	struct joiner *joiner = &python->joiner;
	const struct process_state *state = process_state(process);
	const struct range *mapping = range_map_find(&process->maps, state->evaluator);
	const struct location evaluator =
		mapping ?
			(struct location){ mapping->owner, state->evaluator + mapping->value, 0 } :
			(struct location){ 0 };
	const bool was_read = note && note->status <= PYTHON_TOO_DEEP;
	if (was_read && joiner_join(joiner, evaluator, &note->frames, stack)) {
		stack->python = OUTCOME_JOINED;
		return;
	}
	/* It may be in a thread or a moment that runs no Python. */
	if ((was_read || !stack_is_truncated(stack) || stack->truncation == TRUNCATION_NO_MEMORY) &&
	    !joiner_sees_evaluator(joiner, evaluator, stack))
		return;
	stack->python = state->is_python_unsupported  ? OUTCOME_UNSUPPORTED :
			!note			      ? absence :
			note->status == PYTHON_DENIED ? OUTCOME_DENIED :
							OUTCOME_MISFIT;
	if (stack->python != OUTCOME_UNSUPPORTED)
		joiner_mark(joiner, NO_PYTHON_FRAMES_NAME, stack);
}

void python_join_sample(struct python *python, struct resolved *sample, struct stack *stack)
{
	const struct sample_id *where = &sample->sample.where;
	const struct last_note *note = table_find(&python->threads, key_number(where->tid));
	const bool is_its = note && note->type == NOTE_PYTHON_STACK && note->time < where->time &&
			    where->time <= note->other_time;
	join(python, sample->thread->process, is_its ? note : NULL, OUTCOME_RAN_ON, stack);
	if (stack->python == OUTCOME_JOINED)
		sample->location =
			model_location(python->joiner.model, stack->frames.items[0].location);
}

void python_join_wait(struct python *python, struct thread *thread, uint64_t since,
		      const struct stack *native, struct stack *stack)
{
	struct stack copy = *native;
	copy.frames = stack->frames;
	copy.frames.count = 0;
	VECTOR_APPEND(&copy.frames, native->frames.items, native->frames.count);
	*stack = copy;
	const struct last_note *note = table_find(&python->threads, key_number(thread->tid));
	const bool is_its = note && note->type == NOTE_PYTHON_WAIT && note->other_time >= since;
	join(python, thread->process, is_its ? note : NULL, OUTCOME_WOKE, stack);
}
