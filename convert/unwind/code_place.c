#include "convert/unwind/code_place.h"

/* How far into a function we believe an address to be, going by its start alone. */
#define FUNCTION_SIZE_LIMIT (64 * KIB)

struct code_place code_place_of(struct rules *rules, struct location location)
{
	struct code_place place = { .location = location };
	struct build *build = finder_build(&rules->model->finder, location.binary);
	if (build && !build->image->is_debug_only &&
	    elf_image_address(build->image, location.offset, &place.address)) {
		place.build = build;
		place.image = build->image;
	}
	return place;
}

struct code_place code_place_at(const struct code_view *view, uint64_t address, bool is_return)
{
	struct model *model = view->rules->model;
	struct code_place place =
		code_place_of(view->rules, model_locate(model, view->process, PERF_RECORD_MISC_USER,
							address - is_return, view->time));
	place.address += is_return;
	return place;
}

const struct jit_symbol *code_place_symbol(const struct rules *rules,
					   const struct code_place *place)
{
	return jits_symbol(&rules->model->jits, place->location.jit_tag, place->location.offset);
}

struct trace code_place_trace(struct rules *rules, const struct arch *arch,
			      const struct code_place *place, bool is_return)
{
	if (!place->image || !arch->trace || arch_of_image(place->image) != arch)
		return (struct trace){ .kind = TRACE_NONE };
	const struct key key = key_pair((uintptr_t)place->image | is_return, place->address);
	struct trace *trace = table_find(&rules->traces, key);
	if (!trace) {
		trace = table_ensure(&rules->traces, key);
		*trace = arch->trace(place->image, place->address, is_return);
	}
	return *trace;
}

enum verdict code_place_judge(const struct code_view *view, const struct arch *arch,
			      const struct code_place *place, uint64_t word, uint64_t *target)
{
	const struct code_place caller = code_place_at(view, word & ~view->signature_bits, true);
	if (caller.location.binary->kind == BINARY_UNKNOWN)
		return NOT_A_RETURN;
	/* The return from a signal, and some entries, follow no call. */
	if (!caller.image || arch->shape_at(caller.image, caller.address, true) != SHAPE_FRAMED)
		return MAY_CALL_HERE;
	const enum call_kind call = arch->call_before(caller.image, caller.address, target);
	if (call != CALL_DIRECT)
		return call == CALL_INDIRECT ? MAY_CALL_HERE : NOT_A_RETURN;
	if (!place->image)
		return MAY_CALL_HERE;
	if (caller.image != place->image || rule_cache_covers(place->build, *target))
		return CALLS_ELSEWHERE;
	return place->address - *target < FUNCTION_SIZE_LIMIT ? CALLS_HERE : CALLS_ELSEWHERE;
}
