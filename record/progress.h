/*
 * progress: what the recorder says of its work: a line that it redraws, and its closing line.
 */
#ifndef RECORD_PROGRESS_H
#define RECORD_PROGRESS_H

#include "record/os/terminal.h"
#include "record/output/destination.h"
#include "record/output/output.h"

struct progress {
	const struct event_table *events;
	const struct destination *destination;
	bool has_command;
	struct terminal_watch terminal;
};

void progress_init(struct progress *progress, const struct event_table *events,
		   const struct destination *destination, bool has_command);
void progress_deinit(struct progress *progress);

void progress_show(struct progress *progress, uint64_t elapsed, uint64_t sample_count);
void progress_close(const struct progress *progress, const struct summary *summary,
		    const struct output *output);

#endif
