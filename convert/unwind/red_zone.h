/*
 * red_zone: a function may keep things just below its stack pointer, where the kernel's copy does
 * not reach. These go on from unwind information that points there, where the code proves how.
 */
#ifndef CONVERT_UNWIND_RED_ZONE_H
#define CONVERT_UNWIND_RED_ZONE_H

#include "convert/unwind/code_place.h"

/* Finds the CFA through the copy of the stack pointer that the function's prologue stored. */
bool red_zone_find_cfa(const struct code_view *view, const struct frame_state *state,
		       uint64_t *cfa);

/*
 * A rule at `pc` has the caller's fp `depth` bytes below the sp. True if the function has yet to
 * load it from there, and false if it was popped and so is in its register.
 */
bool red_zone_holds_fp(const struct code_view *view, const struct arch *arch, uint64_t pc,
		       uint64_t depth);

#endif
