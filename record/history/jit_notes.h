/*
 * jit_notes: what a process has said of its generated code, less what later code has replaced.
 * A child shares what its parent had at the fork. NULL is nothing.
 */
#ifndef RECORD_HISTORY_JIT_NOTES_H
#define RECORD_HISTORY_JIT_NOTES_H

#include "libutil/buffer.h"

struct jit_notes;

struct jit_notes *jit_notes_share(struct jit_notes *notes);
void jit_notes_release(struct jit_notes *notes);
/* Adds a NOTE_JIT_LINES or NOTE_JIT_CODE. */
void jit_notes_add(struct jit_notes **notes, struct span record);
/* All the records, in order, for the caller to free. */
struct buffer jit_notes_join(const struct jit_notes *notes);

#endif
