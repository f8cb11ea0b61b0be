#include "libutil/stream/python_stack.h"

void python_step_put(struct buffer *out, const struct python_step *step)
{
	buffer_put_varint(out,
			  step->kind + (step->kind == STEP_KNOWN_FUNCTION ? step->function : 0));
	if (step->kind == STEP_NEW_FUNCTION) {
		buffer_put_string(out, step->name);
		buffer_put_string(out, step->file);
	}
	buffer_put_varint(out, step->kind == STEP_EVALUATOR ? step->stack_address : step->line);
}

bool python_step_parse(struct cursor *steps, struct python_step *out)
{
	const uint64_t tag = cursor_varint(steps);
	*out = (struct python_step){ .kind = (unsigned)MIN(tag, STEP_KNOWN_FUNCTION) };
	out->function = tag - out->kind;
	if (out->kind == STEP_NEW_FUNCTION) {
		out->name = cursor_string(steps);
		out->file = cursor_string(steps);
	}
	if (out->kind == STEP_EVALUATOR)
		out->stack_address = cursor_varint(steps);
	else
		out->line = (uint32_t)cursor_varint(steps);
	return !steps->overrun;
}
