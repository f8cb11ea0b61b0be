#include "convert/unwind/sites.h"

/* Frames are aligned to this, and so many of them cover 32 KiB of a stack. */
#define FRAME_ALIGNMENT 16
#define SP_PLACES 2048

void sites_prepare(struct sites *sites)
{
	if (sites->recent)
		return;
	sites->recent = must_calloc(1U << SITE_BITS, sizeof(*sites->recent));
	sites->by_sp = must_calloc(SP_PLACES, sizeof(*sites->by_sp));
}

void sites_deinit(struct sites *sites)
{
	free(TAKE(sites->recent));
	free(TAKE(sites->by_sp));
}

void site_set_rule(struct site *site, const struct arch *arch, uint32_t number,
		   const struct rule *rule)
{
	site->rule = number & (UINT32_MAX >> 2);
	site->base = SITE_NOT_PLAIN;
	if (arch->word_size != WORD || rule->kind != RULE_OFFSETS || !rule->return_offset)
		return;
	if (rule->cfa_register == arch->sp)
		site->base = SITE_FROM_SP;
	else if (rule->cfa_register == arch->fp)
		site->base = SITE_FROM_FP;
	site->cfa_offset = rule->cfa_offset;
	site->return_offset = rule->return_offset;
	site->fp_offset = rule->saved[0];
}

/* A stack copy, from which a word can be read at each address from `start` to `last`. */
struct words {
	const uint8_t *data;
	uint64_t start, last;
};

/* False for a slot that is outside the copy, or was popped. `sp` is not below the copy. */
static inline bool read_slot(struct words copy, uint64_t slot, uint64_t sp, uint64_t *value)
{
	if (slot < sp || slot > copy.last)
		return false;
	memcpy(value, copy.data + (slot - copy.start), sizeof(*value));
	*value = le64toh(*value);
	return true;
}

/*
 * The outer frames are mostly those of the last sample. Found by their sp, they let the CPU go on
 * to the next frame before the return address has come from memory. NULL if the site is not known.
 */
static inline const struct site *find_known(struct sites sites, uint64_t address, uint64_t sp,
					    uint64_t layout)
{
	struct site *site = &sites.by_sp[sp / FRAME_ALIGNMENT % SP_PLACES];
	if (site_is(site, address, layout))
		return site;
	const struct site *other = sites_place(&sites, address);
	if (!site_is(other, address, layout))
		return NULL;
	*site = *other;
	return other;
}

static bool suits_plain_walk(const struct frame_state *state)
{
	const struct arch *arch = state->arch;
	return arch->word_size == WORD && !state->tracks_all && frame_knows(state, arch->sp) &&
	       state->copy.size >= WORD && state->registers[arch->sp] >= state->copy_start;
}

/* Each step needs the last one's result, so the state stays in local variables until the end. */
void sites_walk_plain(const struct sites *sites, uint64_t layout, struct frame_state *state,
		      struct stack *stack, size_t limit)
{
	if (!suits_plain_walk(state))
		return;
	const struct arch *arch = state->arch;
	const struct sites known = *sites;
	const struct words copy = { state->copy.data, state->copy_start,
				    state->copy_start + state->copy.size - WORD };
	const uint64_t mask = ~state->signature_bits;
	uint64_t sp = state->registers[arch->sp], fp = state->registers[arch->fp];
	uint64_t address = state->registers[arch->pc] - state->is_return;
	bool knows_fp = frame_knows(state, arch->fp);
	struct stack_frame *frames = stack->frames.items;
	size_t count = stack->frames.count;
	for (limit = MIN(limit, stack->frames.capacity); count < limit; count++) {
		const struct site *site = find_known(known, address, sp, layout);
		if (!site ||
		    (site->base != SITE_FROM_SP && (site->base != SITE_FROM_FP || !knows_fp)))
			break;
		const uint64_t cfa =
			(site->base == SITE_FROM_SP ? sp : fp) + (uint64_t)site->cfa_offset;
		uint64_t caller;
		if (cfa <= sp ||
		    !read_slot(copy, cfa + (uint64_t)site->return_offset, sp, &caller) ||
		    (site->fp_offset && !read_slot(copy, cfa + (uint64_t)site->fp_offset, sp, &fp)))
			break;
		knows_fp |= site->fp_offset != 0;
		frames[count] = (struct stack_frame){ address, sp, site->location };
		address = (caller & mask) - 1;
		sp = cfa;
	}
	if (count == stack->frames.count)
		return;
	stack->frames.count = count;
	state->known = 0;
	if (knows_fp)
		frame_set(state, arch->fp, fp);
	frame_return(state, address + 1, sp);
}
