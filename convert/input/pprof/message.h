/*
 * message: walks the fields of a protobuf message. A fault is an overrun of the cursor.
 */
#ifndef CONVERT_INPUT_PPROF_MESSAGE_H
#define CONVERT_INPUT_PPROF_MESSAGE_H

#include "convert/core/pprof_fields.h"
#include "libutil/cursor.h"

struct field {
	uint64_t number;
	unsigned wire;
	uint64_t value;	   /* 0 unless it is a varint. */
	struct span bytes; /* A nested message, a string, or one or more varints. */
};

/* False at the end, and after a fault. */
bool message_next(struct cursor *message, struct field *field);

#define MESSAGE_NUMBERS 8

/* The varints of a message, by their field numbers; 0 for those that it lacks. */
struct numbers {
	uint64_t of[MESSAGE_NUMBERS];
	bool is_malformed;
};

struct numbers message_numbers(struct span message);

#endif
