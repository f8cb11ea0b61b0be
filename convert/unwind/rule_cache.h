/*
 * rule_cache: a build's unwind rules, for all inputs. libdw is asked once for each address, and
 * nearly every answer compiles to a few offsets. The rest keep libdw's frame, for the slow path.
 */
#ifndef CONVERT_UNWIND_RULE_CACHE_H
#define CONVERT_UNWIND_RULE_CACHE_H

#include <elfutils/libdw.h>

#include "convert/catalog/build.h"
#include "convert/go/frames.h"
#include "convert/unwind/cpu/arch.h"

enum rule_kind {
	RULE_OFFSETS,
	RULE_GENERAL,
	RULE_SIGNAL, /* A general rule that leads to interrupted code. */
	RULE_ENTRY,  /* The thread starts here. */
	RULE_GO,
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
		struct go_frame go;
	};
};

/* Its index in a table of struct rule. All of its bytes must be set. */
uint32_t rule_intern(struct table *distinct, const struct rule *rule);

/* Valid until the next call; its frame lasts as long as the build. */
NEVER_NULL const struct rule *rule_cache_make(struct build *build, const struct arch *arch,
					      uint64_t address);
/* The same, and the answer is kept for the next to ask. */
NEVER_NULL const struct rule *rule_cache_find(struct build *build, const struct arch *arch,
					      uint64_t address);

/* What the rule would be, whatever its CPU; one that leads to a caller is GENERAL. */
enum rule_kind rule_cache_kind(struct build *build, uint64_t address);

/* True if unwind information covers the address. */
bool rule_cache_covers(struct build *build, uint64_t address);

/* Seeks back from an address for the nearest with nothing pushed, as at a function's entry. */
bool rule_cache_find_entry(struct build *build, const struct arch *arch, uint64_t address,
			   uint64_t *entry);

struct register_rule {
	Dwarf_Op room[3];
	Dwarf_Op *ops; /* With no count: NULL is "unchanged", anything else "undefined". */
	size_t count;
};

static inline bool ask_register(Dwarf_Frame *frame, int number, struct register_rule *out)
{
	return dwarf_frame_register(frame, number, out->room, &out->ops, &out->count) == 0;
}

#endif
