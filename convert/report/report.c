#include "convert/report/report.h"

#include "convert/report/naming.h"

double weight_share(struct weight part, struct weight whole)
{
	if (whole.period)
		return 100.0 * (double)part.period / (double)whole.period;
	return whole.samples ? 100.0 * (double)part.samples / (double)whole.samples : 0;
}

bool weight_is_exact(const struct event *event, struct weight weight)
{
	return event_is_waits(event) || (weight.period == weight.samples && !event->attr.freq);
}

char *row_qualifier(const struct row *row)
{
	return row->definition ? definition_qualifier(row->definition) : NULL;
}

char *row_function(const struct row *row)
{
	CLEANUP(freep) char *qualifier = row_qualifier(row);
	return row->function ? qualified_name(row->function, qualifier) : NULL;
}

char *row_title(const char *call, const char *function, const char *binary)
{
	if (!function)
		return must_strdup(binary);
	const bool is_nameless = strcmp(function, UNKNOWN_NAME) == 0;
	if (is_nameless && strcmp(binary, UNKNOWN_NAME) == 0)
		return must_strdup(call ? call : function);
	return must_format("%s%s%s%s%s", call ? call : "", call ? " from " : "", function,
			   is_nameless ? " in " : "", is_nameless ? basename(binary) : "");
}

int weight_heavier_first(struct weight a, struct weight b)
{
	return a.period != b.period ? COMPARE(b.period, a.period) : COMPARE(b.samples, a.samples);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = weight_heavier_first(a->self, b->self);
	if (!order)
		order = weight_heavier_first(a->total, b->total);
	if (!order)
		order = compare_text(a->function, b->function);
	if (!order)
		order = compare_text(a->binary->name, b->binary->name);
	if (!order)
		order = compare_text(a->file, b->file);
	if (!order)
		order = compare_text(a->call, b->call);
	if (!order && a->line == b->line && a->definition && b->definition)
		order = COMPARE(a->definition->address, b->definition->address);
	return order		  ? order :
	       a->line != b->line ? COMPARE(a->line, b->line) :
				    COMPARE(a->binary->index, b->binary->index);
}

static int compare_totals(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	const int order = weight_heavier_first(a->total, b->total);
	return order ? order : compare_rows(a, b);
}

static int compare_slots(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	return COMPARE(a->slot, b->slot);
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	int order = weight_heavier_first(a->ranking.weight, b->ranking.weight);
	if (!order)
		order = compare_text(a->cmdline, b->cmdline);
	return order ? order : memcmp(&a->context, &b->context, sizeof(a->context));
}

static void sort_ranking(struct ranking *ranking)
{
	VECTOR_SORT(&ranking->binaries.list, compare_rows);
	VECTOR_SORT(&ranking->functions.list, compare_rows);
	VECTOR_SORT(&ranking->unnamed.list, compare_rows);
	VECTOR_SORT(&ranking->waits.list, compare_rows);
}

static void sort_event(const struct report *report, struct event_report *event)
{
	const enum split by = report->profile->needs.by;
	sort_ranking(&event->all);
	VECTOR_SORT(&event->lines.list, compare_rows);
	VECTOR_SORT(&event->python.list, compare_rows);
	if (report->options.sorts_by_total) {
		VECTOR_SORT(&event->all.functions.list, compare_totals);
		VECTOR_SORT(&event->all.unnamed.list, compare_totals);
		VECTOR_SORT(&event->python.list, compare_totals);
	}
	VECTOR_FOR_EACH (group, &event->groups)
		sort_ranking(&group->ranking);
	VECTOR_SORT(&event->groups,
		    by == SPLIT_TIME || by == SPLIT_CPU ? compare_slots : compare_groups);
}

static void ranking_deinit(struct ranking *ranking)
{
	VECTOR_FREE(&ranking->binaries.list);
	VECTOR_FREE(&ranking->functions.list);
	VECTOR_FREE(&ranking->unnamed.list);
	VECTOR_FREE(&ranking->waits.list);
}

static bool sees_all_code(const struct event *event)
{
	return !event->attr.exclude_kernel && !event->attr.exclude_user;
}

/* The clock that tells most about CPU time, or NULL. */
static const struct event_report *find_clock(const struct report *report)
{
	const struct event_report *found = NULL;
	VECTOR_FOR_EACH (event, &report->events) {
		if (!event_counts_time(event->event) || event_is_waits(event->event) ||
		    event->event->counts_other_time)
			continue;
		if (event->all.weight.samples && sees_all_code(event->event))
			return event;
		if (!found || !found->all.weight.samples)
			found = event;
	}
	return found;
}

static void find_times(struct report *report, const struct filter *filter)
{
	const struct recording *recording = report->profile->model->recording;
	const struct host *host = &recording->host;
	const bool has_end = recording->has_end && recording->end.time > host->start_time;
	report->wall_time = filter_overlap(filter, 0,
					   has_end ? recording->end.time - host->start_time :
						     report->profile->latest);
	const struct event_report *clock = find_clock(report);
	report->clock = clock;
	if (clock) {
		report->cpu_clock = clock->event;
		report->cpu_time = clock->all.weight.period - clock->tally.idle_period;
	}
	if (filter->is_active ||
	    (host->target_kind != TARGET_COMMAND && host->target_kind != TARGET_ATTACHED))
		return;
	/* The kernel's own account is best, but it is only of the command's whole run. */
	const uint64_t accounted = recording->end.user_ns + recording->end.system_ns;
	if (accounted && recording->end.command_ended && host->target_kind == TARGET_COMMAND) {
		report->cpu_clock = NULL;
		report->busy_time = report->cpu_time = MAX(accounted, report->cpu_time);
		return;
	}
	/* A thread's counter is enabled while it runs, in the kernel too. */
	if (has_end && report->events.count)
		report->busy_time =
			(clock ? clock : report->events.items)->event->totals.time_enabled;
	if (report->busy_time) {
		report->cpu_clock = NULL;
		report->busy_time = report->cpu_time = MAX(report->busy_time, report->cpu_time);
	}
}

static void join_kinds_of_core(struct report *report)
{
	const uint32_t count = (uint32_t)report->profile->model->recording->events.list.count;
	report->drawn_as = must_calloc(count, sizeof(*report->drawn_as));
	for (uint32_t i = 0; i < count; i++)
		report->drawn_as[i] = i;
	CLEANUP(table_deinit) struct table firsts;
	table_init(&firsts, sizeof(const struct event *));
	VECTOR_FOR_EACH (item, &report->events) {
		const char *name = event_name_on_cores(item->event);
		if (!name || weight_is_none(item->all.weight))
			continue;
		const struct event **first = table_ensure(&firsts, key_text(name, 0));
		if (!*first)
			*first = item->event;
		else if (event_is_on_other_cores(*first, item->event))
			report->drawn_as[item->event->index] = (*first)->index;
	}
}

void report_build(struct report *report, struct profile *profile, struct names *names,
		  const struct filter *filter, struct report_options options)
{
	*report = (struct report){ .profile = profile,
				   .options = options,
				   .nothing_passed = filter->refused && !filter->passed };
	name_profile(profile, names);
	VECTOR_FOR_EACH (event, &profile->model->recording->events.list)
		VECTOR_PUSH(
			&report->events,
			(struct event_report){ .event = *event,
					       .lost = profile_lost(profile, *event),
					       .tally = *profile_tally(profile, (*event)->index) });
	report_rank(report, names);
	/* An event that was filtered out, or that only carries mappings, is no result. */
	size_t kept = 0;
	VECTOR_FOR_EACH (event, &report->events) {
		sort_event(report, event);
		report->samples += event->all.weight.samples;
		const struct perf_event_attr *attr = &event->event->attr;
		const bool is_dummy = attr->type == PERF_TYPE_SOFTWARE &&
				      attr->config == PERF_COUNT_SW_DUMMY &&
				      !event->event->is_off_cpu;
		if (event->all.weight.samples ||
		    (!is_dummy && filter_passes_event(filter, event->event)))
			report->events.items[kept++] = *event;
	}
	report->events.count = kept;
	find_times(report, filter);
	join_kinds_of_core(report);
}

char *report_drawn_name(const struct report *report, const struct event *event)
{
	struct buffer name = { 0 };
	event = report->profile->model->recording->events.list
			.items[report->drawn_as[event->index]];
	buffer_put_text(&name, event->name);
	VECTOR_FOR_EACH (item, &report->events) {
		if (item->event != event && report->drawn_as[item->event->index] == event->index)
			buffer_printf(&name, " + %s", item->event->name);
	}
	return buffer_text(&name);
}

uint64_t report_start_time(const struct report *report)
{
	const uint64_t start = report->profile->model->recording->host.wall_time;
	return start && report->is_interval ? start + report->profile->needs.origin : start;
}

void report_deinit(struct report *report)
{
	VECTOR_FOR_EACH (event, &report->events) {
		ranking_deinit(&event->all);
		VECTOR_FREE(&event->lines.list);
		VECTOR_FREE(&event->python.list);
		VECTOR_FOR_EACH (group, &event->groups)
			ranking_deinit(&group->ranking);
		VECTOR_FREE(&event->groups);
	}
	VECTOR_FREE(&report->events);
	free(TAKE(report->drawn_as));
	VECTOR_FOR_EACH (note, &report->notes)
		free(*note);
	VECTOR_FREE(&report->notes);
}
