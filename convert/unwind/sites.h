/*
 * sites: what the run-time addresses that walks met last were found to be. Callers recur, and this
 * spares three lookups a frame. Nearly all frames are plain, and a run of those is walked here.
 */
#ifndef CONVERT_UNWIND_SITES_H
#define CONVERT_UNWIND_SITES_H

#include "convert/unwind/frame_state.h"
#include "convert/unwind/rule_cache.h"

#define SITE_BITS 14

/* The register that a plain frame's CFA counts from. */
enum site_base { SITE_NOT_PLAIN, SITE_FROM_SP, SITE_FROM_FP };

struct site {
	uint64_t address;
	uint64_t layout; /* The version of the address space that this holds for; 0 for none. */
	uint32_t location;
	uint32_t rule : 30;
	uint32_t base : 2;
	int32_t cfa_offset; /* These are the rule's, if the frame is plain. */
	int16_t return_offset;
	int16_t fp_offset;
};

struct sites {
	struct site *recent; /* By address. Both are NULL until the first walk. */
	struct site *by_sp;  /* A copy of the last that a frame at that place of a stack had. */
};

void sites_prepare(struct sites *sites);
void sites_deinit(struct sites *sites);

/* The one place that an address can have. */
static inline struct site *sites_place(const struct sites *sites, uint64_t address)
{
	return &sites->recent[(address ^ address >> SITE_BITS) % (1U << SITE_BITS)];
}

static inline bool site_is(const struct site *site, uint64_t address, uint64_t layout)
{
	return site->address == address && site->layout == layout && layout;
}

void site_set_rule(struct site *site, const struct arch *arch, uint32_t number,
		   const struct rule *rule);

/*
 * Pushes frames and steps past them just as rule_apply() would, while `stack` has fewer than
 * `limit`. It stops before the first that is not known, not plain, or not all inside the copy.
 */
void sites_walk_plain(const struct sites *sites, uint64_t layout, struct frame_state *state,
		      struct stack *stack, size_t limit);

#endif
