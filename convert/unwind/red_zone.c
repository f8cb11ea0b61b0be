#include "convert/unwind/red_zone.h"

static struct prologue prologue_of(struct rules *rules, const struct arch *arch,
				   const struct code_place *place)
{
	const struct key key = key_pair((uintptr_t)place->image, place->address);
	struct prologue *prologue = table_find(&rules->prologues, key);
	if (!prologue) {
		uint64_t entry;
		prologue = table_ensure(&rules->prologues, key);
		if (rule_cache_find_entry(place->build, arch, place->address, &entry))
			*prologue = arch->read_prologue(place->image, entry);
	}
	return *prologue;
}

/*
 * The slot's address follows from the value in it, so each word can be tested for being that slot.
 * An earlier call may have left another that passes. The nearest is this call's if there is no
 * other, or if the stack pointer lies in the room that its prologue made.
 */
bool red_zone_find_cfa(const struct code_view *view, const struct frame_state *state, uint64_t *cfa)
{
	const struct arch *arch = state->arch;
	const struct code_place place =
		code_place_at(view, state->registers[arch->pc], state->is_return);
	if (!arch->read_prologue || !place.image || arch_of_image(place.image) != arch)
		return false;
	const struct prologue prologue = prologue_of(view->rules, arch, &place);
	const uint64_t sp = state->registers[arch->sp];
	unsigned found = 0;
	uint64_t word = 0;
	for (uint64_t slot = sp; prologue.stores_sp && !frame_read(state, slot, &word);
	     slot += arch->word_size) {
		const uint64_t entry_sp = word - (uint64_t)prologue.stored;
		const uint64_t base = (entry_sp + (uint64_t)prologue.before_mask) & prologue.mask;
		if (base + (uint64_t)prologue.slot != slot || base + (uint64_t)prologue.sp < sp)
			continue;
		*cfa = entry_sp + arch->word_size;
		if (++found == 1 && base + (uint64_t)prologue.lowest_sp <= sp)
			break;
	}
	return found == 1;
}

bool red_zone_holds_fp(const struct code_view *view, const struct arch *arch, uint64_t pc,
		       uint64_t depth)
{
	const struct code_place place = code_place_at(view, pc, false);
	const struct slot source = code_place_trace(view->rules, arch, &place, false).saved_fp;
	return source.base == FROM_SP && (uint64_t)source.offset == -depth;
}
