#include "convert/input/pprof/message.h"

bool message_next(struct cursor *message, struct field *field)
{
	if (!cursor_left(message))
		return false;
	const uint64_t tag = cursor_varint(message);
	const size_t start = message->pos;
	*field = (struct field){ .number = tag >> 3, .wire = tag & 7 };
	switch (field->wire) {
	case WIRE_NUMBER:
		field->value = cursor_varint(message);
		field->bytes = (struct span){ message->data + start, message->pos - start };
		break;
	case WIRE_BYTES:
		field->bytes = cursor_bytes(message, cursor_varint(message));
		break;
	case WIRE_64_BITS:
	case WIRE_32_BITS:
		cursor_skip(message,
			    field->wire == WIRE_64_BITS ? sizeof(uint64_t) : sizeof(uint32_t));
		break;
	default:
		message->overrun = true;
	}
	message->overrun |= !field->number;
	return !message->overrun;
}

struct numbers message_numbers(struct span message)
{
	struct numbers numbers = { 0 };
	struct cursor c = cursor_over(message, false);
	for (struct field field; message_next(&c, &field);) {
		if (field.number < MESSAGE_NUMBERS)
			numbers.of[field.number] = field.value;
	}
	numbers.is_malformed = c.overrun;
	return numbers;
}
