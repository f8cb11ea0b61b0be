/*
 * rules: how to get from a location to its caller. libdw is asked once for each location, and
 * nearly every answer compiles to a few offsets. The rest keep libdw's frame, for the slow path.
 */
#ifndef CONVERT_UNWIND_RULES_H
#define CONVERT_UNWIND_RULES_H

#include <elfutils/libdw.h>

#include "convert/unwind/frame_state.h"

enum rule_kind {
	RULE_OFFSETS,
	RULE_GENERAL,
	RULE_SIGNAL, /* A general rule that leads to interrupted code. */
	RULE_ENTRY,  /* The thread starts here. */
	RULE_NO_UNWIND_INFO,
	RULE_NO_BINARY,
};

struct rule {
	uint8_t kind;
	uint8_t cfa_register;
	int16_t return_offset; /* Offsets are bytes from the CFA; 0 is "still in its register". */
	int32_t cfa_offset;
	union {
		int16_t saved[MAX_PRESERVED]; /* For each of the arch's preserved registers. */
		Dwarf_Frame *frame;
	};
};

struct rules {
	struct model *model;
	VECTOR(uint32_t) by_location; /* An index into `distinct`, or TABLE_NONE. */
	struct table distinct;	      /* struct rule: most locations share a few. */
	struct table traces;	      /* struct trace, for heuristic.c. */
	struct table infos;	      /* Each image's unwind information, by its address. */
};

void rules_init(struct rules *rules, struct model *model);
void rules_deinit(struct rules *rules);

/* The number of the location's rule. */
uint32_t rules_seek(struct rules *rules, const struct arch *arch, uint32_t location);

/* Valid until the next rules_seek(). */
static inline const struct rule *rules_get(const struct rules *rules, uint32_t number)
{
	return table_value(&rules->distinct, number);
}

/* What a location's rule would be, whatever its CPU; one that leads to a caller is GENERAL. */
enum rule_kind rules_kind(struct rules *rules, struct location location);

/* True if unwind information covers the ELF address. */
bool rules_cover(struct rules *rules, struct binary *binary, uint64_t address);

/* Steps to the caller by a rule of the first three kinds. */
enum truncation rule_apply(const struct rule *rule, struct frame_state *state);

#endif
