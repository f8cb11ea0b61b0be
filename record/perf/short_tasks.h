/*
 * short_tasks: a task's own counter starts a fresh period, so a task that lives for only a few
 * periods is sampled too little, and never at its start. While such tasks matter, a twin of the
 * counter does the sampling. With privilege it counts by CPU, and other programs' samples are left
 * out; without, it counts faster. The first counter stays on throughout, and shows when to go back.
 */
#ifndef RECORD_PERF_SHORT_TASKS_H
#define RECORD_PERF_SHORT_TASKS_H

#include "record/capture/capture.h"
#include "record/perf/counters.h"

struct short_tasks {
	struct counters *counters;
	const struct tasks *tasks;
	uint64_t from, until; /* When the twins were last on. */
	/* Of late; both halve each second. */
	double exits;
	double samples; /* Of the first counter. */
	uint64_t halved_at;
	uint64_t repeat_at; /* When to make sure of the last change; 0 if that is done. */
	bool has_said;
};

void short_tasks_init(struct short_tasks *short_tasks, struct counters *counters,
		      const struct capture *capture);

static inline bool short_tasks_is_twin(const struct short_tasks *short_tasks, uint64_t id)
{
	return table_find(&short_tasks->counters->twin_ids, key_number(id));
}

/* For each sample of the first event: true if it is the one to record. */
bool short_tasks_choose(struct short_tasks *short_tasks, bool is_twin, uint16_t cpumode,
			const struct sample_id *where);
void short_tasks_note_exit(struct short_tasks *short_tasks);
/* Turns the twins on or off. Call it when the rings have just been emptied. */
void short_tasks_adjust(struct short_tasks *short_tasks, uint64_t now);

#endif
