/*
 * jitdump: the records of a jit-PID.dump, in which a runtime logs the code that it generates.
 * The writer is on this machine, so they are in its byte order.
 */
#ifndef LIBUTIL_BINARY_JITDUMP_H
#define LIBUTIL_BINARY_JITDUMP_H

#include "libutil/binary/jit_code.h"

#define JITDUMP_HEADER_SIZE 40
#define JITDUMP_PREFIX_SIZE 16

struct jitdump_header {
	uint32_t size;
	uint32_t machine;
	uint32_t pid;
	bool is_v8;
	bool counts_cycles; /* Its times are of the CPU's counter. */
};

bool jitdump_parse_header(struct span bytes, struct jitdump_header *out);

enum jitdump_type { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_LINES, JITDUMP_CLOSE, JITDUMP_UNWINDING };

struct jitdump_prefix {
	uint32_t type;
	uint32_t size; /* Of the whole record. */
	uint64_t time;
};

bool jitdump_parse_prefix(struct span record, struct jitdump_prefix *out);

/* A load or a move. */
struct jitdump_place {
	uint32_t pid;
	uint64_t address;
	uint64_t size;
	uint64_t moved_from;
	const char *name; /* Of a load. */
};

/* The code at the end of a load may be left out. */
bool jitdump_parse_place(struct span record, struct jitdump_place *out);

/* A load, and the records of these kinds that came before it, which may be empty. */
struct jitdump_records {
	struct span load, lines, unwinding;
};

/* Replaces `out` with their jit_code, less any part that would take it past `limit` bytes. */
bool jitdump_describe(const struct jitdump_header *header, const struct jitdump_records *records,
		      size_t limit, struct buffer *out);

#endif
