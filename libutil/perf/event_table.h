/*
 * event_table: the events of a recording, and which one each record belongs to.
 * Events are only ever added, and a pointer to one stays valid.
 */
#ifndef LIBUTIL_PERF_EVENT_TABLE_H
#define LIBUTIL_PERF_EVENT_TABLE_H

#include "libutil/error.h"
#include "libutil/perf/records.h"

#define OFF_CPU_NAME "offcpu-time"
/*
 * As an attr's sample_max_stack, it says that kprof-convert wrote the callchains. Their callers'
 * addresses lie inside the calls already, and a chain that is truncated ends with a marker.
 */
#define CONVERTED_CHAINS UINT16_MAX
#define MAX_EVENTS 16384
#define MAX_EVENT_IDS (4 * MIB)

/* Running totals that the recorder reports. */
struct event_totals {
	uint64_t lost;		  /* By the kernel: a full ring, or a skipped tick. */
	uint64_t dropped_samples; /* By the recorder, as its output fell behind. */
	uint64_t dropped_stacks;  /* Samples kept without their stack copy, for the same reason. */
	uint64_t time_enabled;	  /* Running is less only if the counter was multiplexed. */
	uint64_t time_running;
};

struct event {
	uint32_t index;
	uint32_t leader; /* The index of its group's first event, or its own. */
	char *name;	 /* NULL until an input names it. */
	struct perf_event_attr attr;
	struct sample_layout layout;
	VECTOR(uint64_t) ids;
	/* Its samples are no result, only the stacks of the waits that switch records show. */
	bool is_off_cpu;
	bool counts_other_time; /* Its nanoseconds are not CPU time, though it passes for a clock.
				 */
	bool has_totals;
	struct event_totals totals;
};

struct event_table {
	VECTOR(struct event *) list;
	struct table by_id;
};

void event_table_init(struct event_table *table);
void event_table_deinit(struct event_table *table);

MUST_CHECK struct error *event_table_add(struct event_table *table,
					 const struct perf_event_attr *attr, struct event **out);
/* An id that is already there keeps its event. */
MUST_CHECK struct error *event_table_add_id(struct event_table *table, struct event *event,
					    uint64_t id);
void event_set_name(struct event *event, const char *name);

/* True for --off-cpu's event, also when it is read back from a perf.data. */
bool event_is_waits(const struct event *event);
/* True if the event's periods are nanoseconds. */
bool event_counts_time(const struct event *event);

/* Id 0, which synthesized records carry, is the first event. NULL for an unknown id. */
static inline struct event *event_table_by_id(const struct event_table *table, uint64_t id)
{
	if (table->list.count == 1 || (table->list.count && id == 0))
		return table->list.items[0];
	return table_pointer(&table->by_id, key_number(id));
}

/* The event of a kernel record, sample or not. NULL if it is too short or its id is unknown. */
static inline struct event *event_table_by_record(const struct event_table *table,
						  struct span record)
{
	if (table->list.count <= 1)
		return event_table_by_id(table, 0);
	/* All attrs of a recording keep the id in the same place. */
	const struct sample_layout *layout = &table->list.items[0]->layout;
	size_t offset = layout->head.id;
	if (record_header(record.data).type != PERF_RECORD_SAMPLE)
		offset = layout->trailer.id ? record.size - layout->trailer.id : 0;
	if (offset > record.size - sizeof(uint64_t))
		return NULL;
	return event_table_by_id(table, sample_word(record.data, offset, 0));
}

/* perf has an event for each kind of core of a hybrid CPU. They are drawn as one. */
bool event_is_on_other_cores(const struct event *event, const struct event *other);
/* What follows the PMU in a name such as cpu_atom/cycles/u; NULL if that is no kind of core. */
const char *event_name_on_cores(const struct event *event);

#endif
