/*
 * jit: names for generated code, from a process's perf map and its jitdump.
 * Later code replaces the earlier that it overlaps. Of a line of a map we only know a window of
 * time in which it was written, so inside that window code that it replaced has no name. Where we
 * learn too late that a name was out of date, all samples that were given it lose it.
 */
#ifndef CONVERT_MODEL_JIT_H
#define CONVERT_MODEL_JIT_H

#include "convert/model/jit_details.h"
#include "libutil/perf/records.h"
#include "libutil/range_map.h"

enum runtime {
	RUNTIME_NONE,
	RUNTIME_NODE,
	RUNTIME_JAVA,
	RUNTIME_DOTNET,
	RUNTIME_PYTHON,
	RUNTIME_COUNT
};

#define PYTHON_PREFIX "py::"

struct jit_symbol {
	uint64_t start;
	uint64_t size;
	const char *name;
	struct jit_details *details; /* May be NULL. */
	uint64_t written_by;	     /* The end of its window. */
	bool replaces;		     /* Other code was known at its addresses before. */
	bool follows_other;	     /* That, or it repeats a symbol of which that is so. */
	bool is_logged;		     /* It is from a jitdump. */
	bool is_outdated;
	uint64_t seen_until; /* Just after the last time that it got a tag for; 0 for never. */
};

/* What one process has generated. */
struct jit_map {
	uint32_t index;
	struct range_map code; /* Each value is an index into `symbols`. */
	enum runtime runtime;
	uint64_t samples;     /* Of its process. */
	uint64_t first_asked; /* Just after the first time that it had no name for; 0 for never. */
	bool has_lines;
	bool is_late; /* It lists the code of some moments, long after code has run. */
	bool is_kept; /* For the next jits_sweep(). */
};

/* All zeros is empty. */
struct jits {
	VECTOR(struct jit_map *) maps;
	VECTOR(struct jit_symbol) symbols;
	struct table names; /* Each once; it owns them. */
	size_t swept_count; /* Of symbols, after the last sweep. */
};

void jits_deinit(struct jits *jits);
/* `parent` may be NULL. */
NEVER_NULL struct jit_map *jits_add_map(struct jits *jits, const struct jit_map *parent);
/* The lines were written by the time `written_by`. Any but START SIZE NAME are skipped. */
void jits_add_lines(struct jits *jits, struct jit_map *map, struct span lines, uint64_t written_by);
/* Takes a NOTE_JIT_CODE. False if it is malformed. */
bool jits_add_code(struct jits *jits, struct jit_map *map, const struct note_record *note);

/*
 * A tag says what ran at an address at one time: nothing that can be named (0), one symbol, or
 * whatever the map will first say of it, as some runtimes write theirs only at exit.
 */
uint32_t jits_tag(struct jits *jits, struct jit_map *map, uint64_t address, uint64_t time);
/* NULL if there is no name. */
const struct jit_symbol *jits_symbol(const struct jits *jits, uint32_t tag, uint64_t address);

/* Keeps only the maps that are marked, and the code that is in them now. No earlier tag holds. */
void jits_sweep(struct jits *jits);
/* Adds up the samples of another input's maps, in one map for each kind. */
void jits_add_tallies(struct jits *jits, const struct jits *more);

/* The runtime that a binary at this path is, if any. */
enum runtime runtime_of_path(const char *path);

#endif
