#include "convert/input/kprof/facts.h"

#include "convert/input/swap.h"
#include "libutil/text.h"

#define MAX_TRACING_DATA (64 * MIB)
#define MAX_LISTED_FACTS (4 * MIB)

static struct error *read_event(struct event_table *events, struct cursor *body)
{
	struct event_fact fact;
	/* After a lost block, an event must wait until the ones before it come again. */
	if (!event_fact_parse(body, &fact) || fact.index > events->list.count)
		return NULL;
	if (fact.index == events->list.count) {
		struct perf_event_attr attr;
		swap_read_attr(fact.attr, body->swapped, &attr);
		struct event *added;
		TRY(event_table_add(events, &attr, &added));
		event_set_name(added, fact.name);
		added->leader = MIN(fact.leader, fact.index);
		added->is_off_cpu = fact.is_off_cpu;
	}
	for (struct cursor ids = cursor_over(fact.ids, body->swapped); cursor_left(&ids);)
		TRY(event_table_add_id(events, events->list.items[fact.index], cursor_u64(&ids)));
	return NULL;
}

static void read_totals(struct event_table *events, struct cursor *body)
{
	uint32_t index;
	struct event_totals totals;
	if (totals_fact_parse(body, &index, &totals) && index < events->list.count) {
		events->list.items[index]->totals = totals;
		events->list.items[index]->has_totals = true;
	}
}

static void read_identity(struct recording *recording, struct cursor *body)
{
	struct identity_fact identity;
	if (!identity_fact_parse(body, &identity))
		return;
	*(struct identity_fact *)table_ensure(&recording->identities, identity.file) = identity;
	table_remove(&recording->forgotten, identity.file);
}

static void read_forgotten(struct recording *recording, struct cursor *body)
{
	struct forgotten_fact fact;
	if (forgotten_fact_parse(body, &fact) && (table_find(&recording->identities, fact.file) ||
						  table_find(&recording->embedded, fact.file)))
		*(uint64_t *)table_ensure(&recording->forgotten, fact.file) = fact.time;
}

static struct error *read_tracing(struct recording *recording, struct cursor *body)
{
	struct buffer *blob = &recording->features[FEATURE_TRACING_DATA];
	if (blob->size > MAX_TRACING_DATA)
		return error_new("the tracepoint formats exceed the limit of %s",
				 text_size(MAX_TRACING_DATA).text);
	buffer_put_span(blob, cursor_rest(body));
	recording->has_feature[FEATURE_TRACING_DATA] = true;
	return NULL;
}

static struct error *read_entry(struct recording *recording, uint16_t type, struct cursor *body)
{
	struct file_fact piece;
	struct symbol symbol;
	switch (type) {
	case BLOCK_EVENTS:
		return read_event(&recording->events, body);
	case BLOCK_TOTALS:
		read_totals(&recording->events, body);
		return NULL;
	case BLOCK_IDENTITIES:
		read_identity(recording, body);
		return NULL;
	case BLOCK_FORGOTTEN:
		read_forgotten(recording, body);
		return NULL;
	case BLOCK_KERNEL_SYMBOLS:
		if (symbol_fact_parse(body, &symbol))
			recording_add_kernel_symbol(recording, symbol);
		return NULL;
	case BLOCK_FILE:
		return file_fact_parse(body, &piece) ? recording_embed(recording, &piece) : NULL;
	case BLOCK_TRACING:
		return read_tracing(recording, body);
	case BLOCK_HOST:
		host_parse(cursor_rest(body), &recording->host);
		return NULL;
	case BLOCK_END:
		recording->has_end = end_fact_parse(body, &recording->end);
		break;
	default:
		break;
	}
	/* A later version may say more. */
	cursor_rest(body);
	return NULL;
}

struct error *kprof_facts_read(struct recording *recording, uint16_t block_type,
			       struct cursor *body)
{
	while (cursor_left(body))
		TRY(read_entry(recording, block_type, body));
	if (recording->identities.count + recording->kernel_names.count > MAX_LISTED_FACTS)
		return error_new("there are more binaries and kernel symbols than the limit of %s",
				 text_count(MAX_LISTED_FACTS).text);
	return NULL;
}
