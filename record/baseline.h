/*
 * baseline: the processes and mappings that old sideband records add up to, for --keep-last.
 * Its size follows what is alive, however long the run.
 */
#ifndef RECORD_BASELINE_H
#define RECORD_BASELINE_H

#include "libutil/perf/tasks.h"
#include "record/stream.h"

struct baseline {
	struct tasks tasks;
	struct table files; /* What ranges point to: a mapping record, less its addresses. */
	uint32_t sweep_at;  /* The number of files at which to drop those that nothing maps. */
	struct table jit;   /* Lines, by pid. */
	struct buffer kernel_records;
};

void baseline_init(struct baseline *baseline);
void baseline_deinit(struct baseline *baseline);

/* Takes in the body of a BLOCK_SIDEBAND. */
void baseline_fold(struct baseline *baseline, struct span records);
/* Writes records that rebuild it, at `time` and just before. */
void baseline_write(const struct baseline *baseline, struct stream *stream,
		    const struct sample_layout *layout, uint64_t time);

#endif
