#include "record/perf/short_tasks.h"

#include "libutil/os/log.h"

/* Each task misses half a period on average, so these miss 0.5% and 5% of the time. */
#define SAMPLES_A_TASK_BY_CPU 100
#define SAMPLES_A_TASK_FASTER 10
#define EXITS_TO_START 4
#define EXITS_TO_STOP 0.25
/* A task that forks during a change can hand on a copy that misses it. */
#define REPEAT_AFTER (10 * NS_PER_MS)
/* The kernel takes a task apart after its exit record. Soon its number may be another's. */
#define AFTER_EXIT (10 * NS_PER_MS)

void short_tasks_init(struct short_tasks *short_tasks, struct counters *counters,
		      const struct capture *capture)
{
	*short_tasks = (struct short_tasks){ .counters = counters,
					     .tasks = capture_tasks(capture),
					     .halved_at = monotonic_ns() };
}

/* The sideband comes only from the target, so it has told of no other thread. */
static bool is_known(const struct tasks *tasks, uint16_t cpumode, const struct sample_id *where)
{
	const struct thread *thread = tasks_find_thread(tasks, where->tid);
	return thread && thread->process->pid == where->pid &&
	       (!thread->exit_number || (cpumode == PERF_RECORD_MISC_KERNEL &&
					 where->time < thread->exited_at + AFTER_EXIT));
}

bool short_tasks_choose(struct short_tasks *short_tasks, bool is_twin, uint16_t cpumode,
			const struct sample_id *where)
{
	short_tasks->samples += !is_twin;
	const bool is_twins_turn = where->time >= short_tasks->from &&
				   where->time < short_tasks->until &&
				   (short_tasks->counters->setup->twin == TWIN_FASTER ||
				    is_known(short_tasks->tasks, cpumode, where));
	return is_twin == is_twins_turn;
}

void short_tasks_note_exit(struct short_tasks *short_tasks)
{
	short_tasks->exits += short_tasks->counters->has_started;
}

static bool wants_twins(const struct short_tasks *short_tasks)
{
	const struct counters *counters = short_tasks->counters;
	const double enough =
		short_tasks->exits * (counters->setup->twin == TWIN_BY_CPU ? SAMPLES_A_TASK_BY_CPU :
									     SAMPLES_A_TASK_FASTER);
	if (counters->uses_twins)
		return short_tasks->exits > EXITS_TO_STOP && short_tasks->samples < 2 * enough;
	return short_tasks->exits >= EXITS_TO_START && short_tasks->samples < enough;
}

static void start_twins(struct short_tasks *short_tasks)
{
	counters_use_twins(short_tasks->counters, true);
	short_tasks->from = monotonic_ns();
	short_tasks->until = UINT64_MAX;
	if (short_tasks->has_said)
		return;
	short_tasks->has_said = true;
	if (short_tasks->counters->setup->twin == TWIN_BY_CPU)
		log_detail("sampling by CPU while the target's tasks are short");
	else
		log_note("sampling faster while the target's tasks are short; -F fixes the rate");
}

void short_tasks_adjust(struct short_tasks *short_tasks, uint64_t now)
{
	struct counters *counters = short_tasks->counters;
	if (!counters->setup->twin)
		return;
	for (; short_tasks->halved_at + NS_PER_S <= now; short_tasks->halved_at += NS_PER_S) {
		short_tasks->exits /= 2;
		short_tasks->samples /= 2;
	}
	if (short_tasks->repeat_at) {
		if (now < short_tasks->repeat_at)
			return;
		counters_use_twins(counters, counters->uses_twins);
		short_tasks->repeat_at = 0;
	}
	if (wants_twins(short_tasks) == counters->uses_twins)
		return;
	if (counters->uses_twins) {
		short_tasks->until = monotonic_ns();
		counters_use_twins(counters, false);
	} else {
		start_twins(short_tasks);
	}
	short_tasks->repeat_at = now + REPEAT_AFTER;
}
