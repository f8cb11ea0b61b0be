#include "record/capture/runtimes/python/frames.h"

#include <errno.h>

#include "libutil/perf/records.h"
#include "libutil/stream/python_stack.h"
#include "record/capture/runtimes/python/code.h"
#include "record/capture/runtimes/python/threads.h"

#define MAX_STEPS 4096
/* From 3.14, the low bits of a frame's references say how they are counted. */
#define TAG_BITS UINT64_C(3)

struct found_step {
	struct python_code *code; /* NULL for an evaluator. */
	uint64_t address;	  /* In an evaluator's native frame. */
	uint64_t offset;	  /* Of its instruction, in bytes. */
};

struct frame_reader {
	struct python_threads threads;
	struct python_codes codes;
	VECTOR(struct found_step) steps;
	struct buffer bytes;
	struct remote remote;
};

struct frame_reader *frame_reader_create(const char *proc)
{
	struct frame_reader *reader = must_calloc(1, sizeof(*reader));
	reader->remote.proc = proc;
	python_threads_init(&reader->threads);
	python_codes_init(&reader->codes);
	return reader;
}

void frame_reader_destroy(struct frame_reader *reader)
{
	if (!reader)
		return;
	python_threads_deinit(&reader->threads);
	python_codes_deinit(&reader->codes);
	VECTOR_FREE(&reader->steps);
	buffer_deinit(&reader->bytes);
	free(reader);
}

/* Negative if the frame has not started. */
static int64_t instruction_of(struct remote *remote, uint64_t frame, uint64_t code)
{
	const struct python_layout *layout = remote->process.layout;
	const uint64_t field = frame + layout->frame_instruction;
	if (layout->minor <= 10)
		return (int64_t)(int32_t)remote_u32(remote, field) * (layout->minor == 10 ? 2 : 1);
	const uint64_t copy =
		layout->code_copies ? remote_u32(remote, frame + layout->frame_copy) : 0;
	uint64_t bytecode = code + layout->code_size;
	if (copy)
		bytecode =
			remote_u64(remote, remote_u64(remote, code + layout->code_copies) +
						   layout->copies_items + copy * sizeof(uint64_t));
	return (int64_t)(remote_u64(remote, field) - bytecode);
}

/* Returns its caller. */
static uint64_t add_frame(struct frame_reader *reader, uint64_t frame)
{
	struct remote *remote = &reader->remote;
	const struct python_layout *layout = remote->process.layout;
	const uint64_t code = remote_u64(remote, frame + layout->frame_code) & ~TAG_BITS;
	const int64_t offset = instruction_of(remote, frame, code);
	VECTOR_PUSH(&reader->steps,
		    (struct found_step){ python_codes_use(&reader->codes, remote, code, frame),
					 .offset = (uint64_t)MAX(offset, 0) });
	return remote_u64(remote, frame + layout->frame_previous);
}

static void add_evaluator(struct frame_reader *reader, uint64_t stack_address)
{
	VECTOR_PUSH(&reader->steps, (struct found_step){ .address = stack_address });
}

static bool has_room(const struct frame_reader *reader)
{
	return reader->steps.count < MAX_STEPS;
}

/* Until 3.10, each frame has an evaluator of its own. */
static void walk_single_frames(struct frame_reader *reader, uint64_t frame)
{
	while (frame && has_room(reader)) {
		frame = add_frame(reader, frame);
		add_evaluator(reader, 0);
	}
}

/* In 3.11, each evaluator has a _PyCFrame among its locals, which names its innermost frame. */
static void walk_cframes(struct frame_reader *reader, uint64_t state, uint64_t frame)
{
	struct remote *remote = &reader->remote;
	const struct python_layout *layout = remote->process.layout;
	uint64_t cframe = remote_u64(remote, state + layout->thread_frame);
	while (frame && has_room(reader)) {
		const uint64_t outer = remote_u64(remote, cframe + layout->cframe_previous);
		const uint64_t end = remote_u64(remote, outer + layout->cframe_frame);
		while (frame && frame != end && has_room(reader))
			frame = add_frame(reader, frame);
		if (has_room(reader))
			add_evaluator(reader, cframe);
		cframe = outer;
	}
}

/* From 3.12, each evaluator links in an entry frame that lies among its locals. */
static void walk_entry_frames(struct frame_reader *reader, uint64_t frame)
{
	struct remote *remote = &reader->remote;
	const struct python_layout *layout = remote->process.layout;
	for (bool has_frames = false; frame && has_room(reader);) {
		const bool is_entry =
			remote_u8(remote, frame + layout->frame_owner) >= layout->entry_owner;
		const uint64_t caller = is_entry ?
						remote_u64(remote, frame + layout->frame_previous) :
						add_frame(reader, frame);
		/* From 3.15 the last is part of the thread state. */
		if (is_entry && (caller || has_frames))
			add_evaluator(reader, frame);
		has_frames = !is_entry;
		frame = caller;
	}
}

static void walk(struct frame_reader *reader, uint64_t state)
{
	const unsigned minor = reader->remote.process.layout->minor;
	const uint64_t frame = python_thread_frame(&reader->remote, state);
	if (minor <= 10)
		walk_single_frames(reader, frame);
	else if (minor == 11)
		walk_cframes(reader, state, frame);
	else
		walk_entry_frames(reader, frame);
}

/* False if they do not all fit. */
static bool put_steps(struct frame_reader *reader)
{
	const unsigned minor = reader->remote.process.layout->minor;
	uint32_t function_count = 0;
	VECTOR_FOR_EACH (found, &reader->steps) {
		struct python_code *code = found->code;
		struct python_step step = { STEP_EVALUATOR, .stack_address = found->address };
		if (code && !code->first_line && minor >= 13)
			continue;
		if (code)
			step = (struct python_step){
				code->number ? STEP_KNOWN_FUNCTION : STEP_NEW_FUNCTION,
				.function = code->number - 1,
				.name = buffer_text(&code->name),
				.file = buffer_text(&code->file),
				.line = python_code_line(&reader->codes, code, minor,
							 found->offset),
			};
		if (code && !code->number)
			code->number = ++function_count;
		const size_t before = reader->bytes.size;
		python_step_put(&reader->bytes, &step);
		if (reader->bytes.size > NOTE_MAX_BYTES) {
			reader->bytes.size = before;
			return false;
		}
	}
	return true;
}

static enum python_status read_steps(struct frame_reader *reader)
{
	struct remote *remote = &reader->remote;
	errno = 0;
	const struct python_states states = python_threads_find(&reader->threads, remote);
	if (remote->has_failed)
		return errno == EPERM || errno == EACCES ? PYTHON_DENIED : PYTHON_UNREADABLE;
	python_codes_begin(&reader->codes);
	reader->steps.count = 0;
	for (size_t i = 0; i < states.count; i++)
		walk(reader, states.addresses[i]);
	python_codes_update(&reader->codes, remote);
	if (remote->has_failed)
		return PYTHON_UNREADABLE;
	return put_steps(reader) && has_room(reader) ? PYTHON_COMPLETE : PYTHON_TOO_DEEP;
}

struct span frame_reader_read(struct frame_reader *reader, const struct python_process *process,
			      uint32_t tid)
{
	remote_begin(&reader->remote, process, tid);
	reader->bytes.size = 0;
	buffer_put_u8(&reader->bytes, 0);
	const enum python_status status = read_steps(reader);
	reader->bytes.data[0] = (uint8_t)status;
	return buffer_span(&reader->bytes);
}
