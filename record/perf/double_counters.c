#include "record/perf/double_counters.h"

#define FIRST_SWEEP 1024

void double_counters_init(struct double_counters *doubles, const struct event_setup *setup,
			  struct table *doubled_ids)
{
	*doubles = (struct double_counters){ .setup = setup,
					     .doubled_ids = doubled_ids,
					     .are_possible = setup->sampling->target.kind ==
							     TARGET_ATTACHED };
	table_init(&doubles->winners, sizeof(uint64_t));
}

void double_counters_deinit(struct double_counters *doubles)
{
	table_deinit(&doubles->winners);
}

static struct key key_of(struct counter_kind kind, uint32_t tid, uint32_t cpu)
{
	return key_pair((uint64_t)kind.is_twin << 48 | (uint64_t)kind.ring << 32 | kind.event,
			(uint64_t)tid << 32 | cpu);
}

bool double_counters_has(struct double_counters *doubles, struct counter_kind kind,
			 const struct sample_id *where)
{
	if (!doubles->are_possible)
		return false;
	uint64_t *winner = table_ensure(&doubles->winners, key_of(kind, where->tid, where->cpu));
	if (!*winner)
		*winner = where->id;
	if (*winner != where->id)
		table_intern(doubles->doubled_ids, key_number(MAX(*winner, where->id)));
	return *winner != where->id;
}

void double_counters_forget_thread(struct double_counters *doubles, uint32_t tid)
{
	const struct event_setup *setup = doubles->setup;
	if (!doubles->winners.count)
		return;
	VECTOR_FOR_EACH (source, &setup->sources) {
		VECTOR_FOR_EACH (cpu, &setup->system->all_cpus)
			table_remove(&doubles->winners,
				     key_of((struct counter_kind){ source->ring, source->event,
								   source->twin },
					    tid, (uint32_t)*cpu));
	}
}

void double_counters_tidy(struct double_counters *doubles, const struct tasks *tasks)
{
	struct table *winners = &doubles->winners;
	if (winners->count < 2 * doubles->swept_count + FIRST_SWEEP)
		return;
	for (uint32_t i = winners->count; i--;) {
		const struct key key = *table_key(winners, i);
		const struct thread *thread = tasks_find_thread(tasks, (uint32_t)(key.low >> 32));
		if (!thread || thread->exit_number)
			table_remove(winners, key);
	}
	doubles->swept_count = winners->count;
}
