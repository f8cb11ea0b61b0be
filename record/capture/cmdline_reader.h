/*
 * cmdline_reader: for --cmdlines, reads a process's command line as it loads its program, and again
 * while it is being sampled, as servers rewrite theirs to say what a worker does.
 */
#ifndef RECORD_CAPTURE_CMDLINE_READER_H
#define RECORD_CAPTURE_CMDLINE_READER_H

#include "record/output/round_builder.h"

struct cmdline_reader {
	const char *proc;
	struct round_builder *rounds;
	struct table unread; /* Only keys: pids that have called exec since they were last read. */
	struct table due;    /* Only keys: pids for the next poll. */
	struct table sent;   /* A digest by pid, of what this round has. */
};

NEVER_NULL struct cmdline_reader *cmdline_reader_create(const char *proc,
							struct round_builder *rounds);
void cmdline_reader_destroy(struct cmdline_reader *reader); /* Accepts NULL. */

void cmdline_reader_sideband(struct cmdline_reader *reader, struct span record, uint32_t pid);
void cmdline_reader_sampled(struct cmdline_reader *reader, uint32_t pid);
void cmdline_reader_poll(struct cmdline_reader *reader);
/* Each round says them anew, as --keep-last may keep no earlier one. */
void cmdline_reader_end_round(struct cmdline_reader *reader);

#endif
