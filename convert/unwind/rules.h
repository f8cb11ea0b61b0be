/*
 * rules: how to get from a location to its caller. One input's view of the rule caches.
 */
#ifndef CONVERT_UNWIND_RULES_H
#define CONVERT_UNWIND_RULES_H

#include "convert/unwind/frame_state.h"
#include "convert/unwind/rule_cache.h"

struct rules {
	struct model *model;
	VECTOR(uint32_t) by_location; /* An index into `distinct`, or TABLE_NONE. */
	struct table distinct;	      /* struct rule: most locations share a few. */
	struct table traces;	      /* struct trace, for code_place.c. */
	struct table prologues;	      /* struct prologue, for red_zone.c. */
};

/* Counts as a pass of the catalog, so the model must have one. */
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

/* Steps to the caller by a rule of the first three kinds. */
enum truncation rule_apply(const struct rule *rule, struct frame_state *state);
/* The same by a general rule, where the CFA is known in another way. */
enum truncation rule_apply_at(const struct rule *rule, struct frame_state *state, uint64_t cfa);

#endif
