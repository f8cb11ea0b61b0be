#include "libutil/perf/event_table.h"

void event_table_init(struct event_table *table)
{
	*table = (struct event_table){ 0 };
	table_init(&table->by_id, sizeof(struct event *));
}

void event_table_deinit(struct event_table *table)
{
	VECTOR_FOR_EACH (event, &table->list) {
		free((*event)->name);
		VECTOR_FREE(&(*event)->ids);
		free(*event);
	}
	VECTOR_FREE(&table->list);
	table_deinit(&table->by_id);
}

struct error *event_table_add(struct event_table *table, const struct perf_event_attr *attr,
			      struct event **out)
{
	if (table->list.count >= MAX_EVENTS)
		return error_new("there are more events than the limit of %d", MAX_EVENTS);
	struct event *event = must_calloc(1, sizeof(*event));
	event->index = event->leader = (uint32_t)table->list.count;
	event->attr = *attr;
	sample_layout_init(&event->layout, attr);
	VECTOR_PUSH(&table->list, event);
	*out = event;
	return NULL;
}

struct error *event_table_add_id(struct event_table *table, struct event *event, uint64_t id)
{
	if (table_find(&table->by_id, key_number(id)))
		return NULL;
	if (table->by_id.count >= MAX_EVENT_IDS)
		return error_new("there are more event ids than the limit of %zu", MAX_EVENT_IDS);
	table_set_pointer(&table->by_id, key_number(id), event);
	VECTOR_PUSH(&event->ids, id);
	return NULL;
}

void event_set_name(struct event *event, const char *name)
{
	CLEANUP(freep) char *earlier = event->name;
	event->name = must_strdup(name);
}

bool event_is_waits(const struct event *event)
{
	return event->is_off_cpu || (event->name && starts_with(event->name, OFF_CPU_NAME));
}

const char *event_name_on_cores(const struct event *event)
{
	const char *name = event->name;
	const bool is_core = name && (starts_with(name, "cpu_") || starts_with(name, "armv") ||
				      starts_with(name, "apple_"));
	return is_core ? strchr(name, '/') : NULL;
}

bool event_is_on_other_cores(const struct event *event, const struct event *other)
{
	const char *own = event_name_on_cores(event), *others = event_name_on_cores(other);
	return own && others && strcmp(own, others) == 0 && strcmp(event->name, other->name) != 0;
}

bool event_counts_time(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	if (event_is_waits(event))
		return true;
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
