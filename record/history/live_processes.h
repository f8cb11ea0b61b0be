/*
 * live_processes: the processes and mappings that old sideband records add up to, for --keep-last.
 * Its size follows what is alive, however long the run.
 */
#ifndef RECORD_HISTORY_LIVE_PROCESSES_H
#define RECORD_HISTORY_LIVE_PROCESSES_H

#include "libutil/perf/tasks.h"
#include "record/output/stream.h"

struct live_processes {
	struct tasks tasks;
	struct table files; /* What ranges point to: a mapping record, less its addresses. */
	uint32_t sweep_at;  /* The number of files at which to drop those that nothing maps. */
	struct buffer kernel_records;
};

void live_processes_init(struct live_processes *live);
void live_processes_deinit(struct live_processes *live);

/* Takes in the body of a BLOCK_SIDEBAND. */
void live_processes_fold(struct live_processes *live, struct span records);
/* Writes records that rebuild it, at `time` and just before. */
void live_processes_write(const struct live_processes *live, struct stream *stream,
			  const struct sample_layout *layout, uint64_t time);

#endif
