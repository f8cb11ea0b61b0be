/*
 * generated: how far an interrupted JIT function has come with its frame.
 * Where its code is not recorded or does not tell, the evidence is in the registers and on the
 * stack. In a prologue or epilogue the frame pointer is the caller's, and following it would skip
 * that caller. The sign is a return address nearer than the frame's; but an earlier call may have
 * left one in an unused slot or register. Where the two cannot be told apart, the shape is unclear.
 */
#ifndef CONVERT_UNWIND_GENERATED_H
#define CONVERT_UNWIND_GENERATED_H

#include "convert/unwind/code_place.h"

/* A function that starts with its prologue has pushed the frame pointer by this offset. */
#define GENERATED_PROLOGUE_SIZE 24

enum frame_shape generated_shape(const struct code_view *view, const struct frame_state *state,
				 const struct code_place *place, bool is_far_from_edge);

#endif
