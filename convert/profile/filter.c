#include "convert/profile/filter.h"

#include <inttypes.h>
#include <strings.h>

#include "libutil/text.h"

#define CHOICES_LISTED 20

void name_list_add(struct name_list *list, const char *text)
{
	VECTOR_PUSH(&list->names, must_strdup(text));
	CLEANUP(freep) char *copy = must_strdup(text);
	for (char *rest = copy; rest;)
		VECTOR_PUSH(&list->names, must_strdup(parse_trim(strsep(&rest, ","))));
}

static void name_list_deinit(struct name_list *list)
{
	VECTOR_FOR_EACH (name, &list->names)
		free(*name);
	VECTOR_FREE(&list->names);
}

void filter_options_deinit(struct filter_options *options)
{
	name_list_deinit(&options->events);
	name_list_deinit(&options->comms);
	number_list_deinit(&options->pids);
	number_list_deinit(&options->tids);
	number_list_deinit(&options->cpus);
}

void filter_init(struct filter *filter, const struct filter_options *options)
{
	*filter = (struct filter){
		.options = options,
		.is_active = options->events.names.count || options->comms.names.count ||
			     options->pids.ranges.count || options->tids.ranges.count ||
			     options->cpus.ranges.count || options->from || options->to,
	};
	table_init(&filter->seen_comms, sizeof(struct comm_text));
	table_init(&filter->seen_pids, 0);
	table_init(&filter->seen_tids, 0);
	table_init(&filter->seen_cpus, 0);
}

void filter_deinit(struct filter *filter)
{
	table_deinit(&filter->seen_comms);
	table_deinit(&filter->seen_pids);
	table_deinit(&filter->seen_tids);
	table_deinit(&filter->seen_cpus);
}

bool event_name_matches(const char *name, const char *wanted)
{
	const size_t length = strlen(wanted);
	if (!name || strncasecmp(name, wanted, length) != 0)
		return false;
	const char *rest = name + length;
	return !*rest || *rest == '/' ||
	       (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhpPHGISDWe")]);
}

bool filter_passes_event(const struct filter *filter, const struct event *event)
{
	VECTOR_FOR_EACH (wanted, &filter->options->events.names) {
		if (event_name_matches(event->name, *wanted))
			return true;
	}
	return !filter->options->events.names.count;
}

static bool passes_comm(const struct name_list *comms, const struct thread *thread)
{
	/* The kernel keeps only the start of a long name. */
	VECTOR_FOR_EACH (wanted, &comms->names) {
		if (strncmp(thread_comm(thread).text, *wanted, COMM_SIZE - 1) == 0)
			return true;
	}
	return !comms->names.count;
}

static bool passes_number(const struct number_list *list, uint32_t number)
{
	return !list->ranges.count || number_list_has(list, number);
}

bool filter_passes_task(const struct filter *filter, const struct thread *thread, uint32_t cpu)
{
	const struct filter_options *options = filter->options;
	return passes_number(&options->pids, thread->process->pid) &&
	       passes_number(&options->tids, thread->tid) && passes_number(&options->cpus, cpu) &&
	       passes_comm(&options->comms, thread);
}

uint64_t filter_overlap(const struct filter *filter, uint64_t from, uint64_t to)
{
	from = MAX(from, filter->options->from);
	to = filter->options->to ? MIN(to, filter->options->to) : to;
	return to > from ? to - from : 0;
}

static void remember_number(struct table *seen, uint32_t number)
{
	if (seen->count <= CHOICES_LISTED && number != UINT32_MAX)
		table_intern(seen, key_number(number));
}

static void remember(struct filter *filter, const struct resolved *sample)
{
	filter->latest = MAX(filter->latest, sample->elapsed);
	remember_number(&filter->seen_pids, sample->sample.where.pid);
	remember_number(&filter->seen_tids, sample->sample.where.tid);
	remember_number(&filter->seen_cpus, sample->sample.where.cpu);
	const struct comm_text comm = thread_comm(sample->thread);
	if (filter->seen_comms.count <= CHOICES_LISTED)
		*(struct comm_text *)table_ensure(&filter->seen_comms, key_text(comm.text, 0)) =
			comm;
}

bool filter_passes(struct filter *filter, const struct resolved *sample)
{
	/* A wait has been clipped to the window already. */
	const bool in_window =
		sample->record ? filter_overlap(filter, sample->elapsed, sample->elapsed + 1) :
				 sample->sample.period;
	if (in_window && filter_passes_event(filter, sample->event) &&
	    filter_passes_task(filter, sample->thread, sample->sample.where.cpu)) {
		filter->passed++;
		return true;
	}
	filter->refused++;
	if (!filter->passed)
		remember(filter, sample);
	return false;
}

static void list_choices(struct buffer *out, const char *what, const struct table *seen,
			 bool is_text)
{
	buffer_printf(out, "; %s:", what);
	if (!seen->count)
		buffer_put_text(out, " not recorded");
	for (uint32_t i = 0; i < MIN(seen->count, CHOICES_LISTED); i++) {
		buffer_put_text(out, i ? ", " : " ");
		if (is_text)
			buffer_put_text(out,
					((const struct comm_text *)table_value(seen, i))->text);
		else
			buffer_printf(out, "%" PRIu64, table_key(seen, i)->low);
	}
	if (seen->count > CHOICES_LISTED)
		buffer_put_text(out, " and more");
}

void filter_describe_choices(const struct filter *filter, const struct event_table *events,
			     struct buffer *out)
{
	const struct filter_options *options = filter->options;
	buffer_printf(out, "the recording has %" PRIu64 " sample%s", filter->refused,
		      text_plural(filter->refused));
	for (size_t i = 0; options->events.names.count && i < events->list.count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "; events: ", events->list.items[i]->name);
	if (options->comms.names.count)
		list_choices(out, "comms", &filter->seen_comms, true);
	if (options->pids.ranges.count)
		list_choices(out, "pids", &filter->seen_pids, false);
	if (options->tids.ranges.count)
		list_choices(out, "tids", &filter->seen_tids, false);
	if (options->cpus.ranges.count)
		list_choices(out, "CPUs", &filter->seen_cpus, false);
	if (options->from || options->to)
		buffer_printf(out, "; times: 0 to %s", text_duration(filter->latest).text);
}
