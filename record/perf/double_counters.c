#include "record/perf/double_counters.h"

void double_counters_init(struct double_counters *doubles, const struct event_setup *setup)
{
	*doubles = (struct double_counters){
		.setup = setup, .are_possible = setup->sampling->target.kind == TARGET_ATTACHED
	};
	table_init(&doubles->winners, sizeof(uint64_t));
}

void double_counters_deinit(struct double_counters *doubles)
{
	table_deinit(&doubles->winners);
}

static struct key key_of(enum ring_kind ring, uint32_t event, uint32_t tid, uint32_t cpu)
{
	return key_pair((uint64_t)ring << 32 | event, (uint64_t)tid << 32 | cpu);
}

bool double_counters_has(struct double_counters *doubles, enum ring_kind ring, uint32_t event,
			 const struct sample_id *where)
{
	if (!doubles->are_possible)
		return false;
	uint64_t *winner =
		table_ensure(&doubles->winners, key_of(ring, event, where->tid, where->cpu));
	if (!*winner)
		*winner = where->id;
	return *winner != where->id;
}

void double_counters_forget_thread(struct double_counters *doubles, uint32_t tid)
{
	const struct event_setup *setup = doubles->setup;
	if (!doubles->winners.count)
		return;
	VECTOR_FOR_EACH (source, &setup->sources) {
		VECTOR_FOR_EACH (cpu, &setup->system->cpus)
			table_remove(&doubles->winners,
				     key_of(source->ring, source->event, tid, (uint32_t)*cpu));
	}
}
