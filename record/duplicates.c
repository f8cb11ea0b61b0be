#include "record/duplicates.h"

void duplicates_init(struct duplicates *duplicates, const struct plan *plan)
{
	*duplicates =
		(struct duplicates){ .plan = plan,
				     .are_possible = plan->options->target == TARGET_ATTACHED };
	table_init(&duplicates->winners, sizeof(uint64_t));
}

void duplicates_deinit(struct duplicates *duplicates)
{
	table_deinit(&duplicates->winners);
}

static struct key key_of(enum ring_kind ring, uint32_t event, uint32_t tid, uint32_t cpu)
{
	return key_pair((uint64_t)ring << 32 | event, (uint64_t)tid << 32 | cpu);
}

bool duplicates_has(struct duplicates *duplicates, enum ring_kind ring, uint32_t event,
		    const struct sample_id *where)
{
	if (!duplicates->are_possible)
		return false;
	uint64_t *winner =
		table_ensure(&duplicates->winners, key_of(ring, event, where->tid, where->cpu));
	if (!*winner)
		*winner = where->id;
	return *winner != where->id;
}

void duplicates_forget_thread(struct duplicates *duplicates, uint32_t tid)
{
	const struct plan *plan = duplicates->plan;
	if (!duplicates->winners.count)
		return;
	VECTOR_FOR_EACH (source, &plan->sources) {
		VECTOR_FOR_EACH (cpu, &plan->machine->cpus)
			table_remove(&duplicates->winners,
				     key_of(source->ring, source->event, tid, (uint32_t)*cpu));
	}
}
