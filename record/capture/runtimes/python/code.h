/*
 * code: what is known of code objects: their names and line tables. An object may be freed and
 * another made in its place, so each read of a stack checks all that it uses, in one system call.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_CODE_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_CODE_H

#include "libutil/buffer.h"
#include "libutil/table.h"
#include "record/capture/runtimes/python/remote.h"
#include "record/os/memory.h"

/* Memory that tells a code object from a successor. */
struct witness {
	struct memory_range range;
	uint64_t digest;
};

struct python_code {
	uint64_t address;
	uint64_t frame; /* One that runs it, in this read. */
	struct buffer name;
	struct buffer file;
	struct buffer lines;
	uint32_t first_line;  /* 0 for a shim that the interpreter made for itself. */
	uint64_t last_offset; /* Plus one, of the instruction that was last looked up. */
	uint32_t last_line;
	struct witness witnesses[3]; /* The object itself, its name and its file. */
	size_t witness_count;
	size_t asked_count; /* In this read. */
	unsigned use_count;
	bool is_transient;    /* By its name or file, as <module> or <string>. */
	uint64_t read_number; /* Of the last read of a stack that had it. */
	uint32_t number;      /* For its user. It starts each read as 0. */
};

struct python_codes {
	struct table known; /* Pointers, by the process's serial and the address. */
	size_t weight;
	size_t searched;	/* Bytes of line tables, in this read. */
	bool has_met_lookalike; /* A successor that only its strings gave away. */
	uint64_t read_number;
	VECTOR(struct python_code *) used;
	VECTOR(struct memory_range) ranges;
	struct buffer scratch;
};

void python_codes_init(struct python_codes *codes);
void python_codes_deinit(struct python_codes *codes);

/* Starts the read of a stack. Earlier pointers go stale. */
void python_codes_begin(struct python_codes *codes);
/* The result holds nothing but its address until python_codes_update(). */
NEVER_NULL struct python_code *python_codes_use(struct python_codes *codes,
						const struct remote *remote, uint64_t address,
						uint64_t frame);
/* Reads those in use that are new or have changed. If one is no code object, the remote fails. */
void python_codes_update(struct python_codes *codes, struct remote *remote);

/* 0 if it has none, or too many long tables have been searched in this read. */
uint32_t python_code_line(struct python_codes *codes, struct python_code *code, unsigned minor,
			  uint64_t offset);

#endif
