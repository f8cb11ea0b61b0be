/*
 * jit: names for generated code, from a process's perf map.
 * A later line replaces the earlier ones that it overlaps. We only know a window of time in which
 * a line was written, so inside that window code that it replaced has no name.
 */
#ifndef CONVERT_MODEL_JIT_H
#define CONVERT_MODEL_JIT_H

#include "libutil/range_map.h"

enum runtime { RUNTIME_NONE, RUNTIME_NODE, RUNTIME_JAVA, RUNTIME_PYTHON, RUNTIME_COUNT };

#define PYTHON_PREFIX "py::"

struct jit_symbol {
	uint64_t start;
	uint64_t size;
	char *name;
	uint64_t written_by; /* The end of its window. */
	bool replaces;	     /* Other code was known at its addresses before. */
};

/* What one process has generated. */
struct jit_map {
	uint32_t index;
	struct range_map code; /* Each value is an index into `symbols`. */
	enum runtime runtime;
	uint64_t samples; /* Of its process. */
	bool has_lines;
};

/* All zeros is empty. */
struct jits {
	VECTOR(struct jit_map *) maps;
	VECTOR(struct jit_symbol) symbols;
};

void jits_deinit(struct jits *jits);
/* `parent` may be NULL. */
NEVER_NULL struct jit_map *jits_add_map(struct jits *jits, const struct jit_map *parent);
/* The lines were written by the time `written_by`. Any but START SIZE NAME are skipped. */
void jits_add_lines(struct jits *jits, struct jit_map *map, struct span lines, uint64_t written_by);

/*
 * A tag says what ran at an address at one time: nothing that can be named (0), one symbol, or
 * whatever the map will first say of it, as some runtimes write theirs only at exit.
 */
uint32_t jits_tag(const struct jits *jits, struct jit_map *map, uint64_t address, uint64_t time);
/* NULL if there is no name. */
const struct jit_symbol *jits_symbol(const struct jits *jits, uint32_t tag, uint64_t address);

/* The runtime that a binary at this path is, if any. */
enum runtime runtime_of_path(const char *path);

#endif
