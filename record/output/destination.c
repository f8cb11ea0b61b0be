#include "record/output/destination.h"

void summary_add_totals(struct summary *summary, const struct event_totals *totals,
			const struct event_table *events)
{
	for (size_t i = 0; i < events->list.count; i++) {
		if (events->list.items[i]->is_off_cpu)
			summary->lost_wait_records += totals[i].lost;
		else
			summary->totals.lost += totals[i].lost;
		summary->totals.dropped_samples += totals[i].dropped_samples;
		summary->totals.dropped_stacks += totals[i].dropped_stacks;
	}
}
