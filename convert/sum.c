#include "convert/sum.h"

#include "convert/profile/adoption.h"
#include "convert/report/notes.h"

void sum_prepare(const struct sum *sum, struct pipeline *input)
{
	input->lead_time = sum->wall_time;
}

static struct error *find_event(struct event_table *events, const struct event *like,
				struct event **out)
{
	VECTOR_FOR_EACH (event, &events->list) {
		*out = *event;
		if (strcmp((*event)->name, like->name) == 0 &&
		    event_counts_time(*event) == event_counts_time(like))
			return NULL;
	}
	TRY(event_table_add(events, &like->attr, out));
	event_set_name(*out, like->name);
	(*out)->counts_other_time = like->counts_other_time;
	(*out)->has_totals = true;
	return NULL;
}

static struct error *add_events(struct pipeline *sum, struct pipeline *input, uint32_t *indexes)
{
	VECTOR_FOR_EACH (item, &input->recording.events.list) {
		const struct event *more = *item;
		struct event *event;
		TRY(find_event(&sum->recording.events, more, &event));
		indexes[more->index] = event->index;
		event->is_off_cpu |= more->is_off_cpu;
		if (more->is_off_cpu)
			sum->wait_event = event;
		struct event_totals *totals = &event->totals;
		totals->lost += profile_lost(&input->profile, more) - more->totals.dropped_samples;
		totals->dropped_samples += more->totals.dropped_samples;
		totals->dropped_stacks += more->totals.dropped_stacks;
		totals->time_enabled += more->totals.time_enabled;
		totals->time_running += more->totals.time_running;
	}
	return NULL;
}

/* A fact holds for the sum if it holds for each input. */
static void keep_if_same(char **kept, const char *text, bool is_first)
{
	if (is_first && text)
		*kept = must_strdup(text);
	else if (*kept && (!text || strcmp(*kept, text) != 0))
		free(TAKE(*kept));
}

static void add_host(struct sum *sum, const struct host *more)
{
	struct host *host = &sum->pipeline->recording.host;
	keep_if_same(&host->target, more->target, !sum->count);
	keep_if_same(&host->hostname, more->hostname, !sum->count);
	keep_if_same(&host->sampler, more->sampler, !sum->count);
	keep_if_same(&host->arch, more->arch, !sum->count);
	if (more->wall_time && (!host->wall_time || more->wall_time < host->wall_time))
		host->wall_time = more->wall_time;
}

/* All that the notes are made from. */
static void add_doubts(struct pipeline *sum, const struct pipeline *input)
{
	struct recording *recording = &sum->recording;
	const struct recording *more = &input->recording;
	recording->damage_count += more->damage_count;
	recording->bad_records += more->bad_records;
	recording->unknown_records += more->unknown_records;
	recording->unknown_features += more->unknown_features;
	recording->estimates_counts |= more->estimates_counts;
	recording->tracks_mappings |= more->tracks_mappings;
	sum->model.tasks.gap_count += input->model.tasks.gap_count;
	struct kernel_names *kernel = &sum->model.kernel_names;
	kernel->is_unverified |= input->model.kernel_names.is_unverified;
	if (!kernel->problem)
		kernel->problem = input->model.kernel_names.problem;
	jits_add_tallies(&sum->model.jits, &input->model.jits);
	filter_add(&sum->filter, &input->filter);
	sum->waits.abandoned += input->waits.abandoned;
	sum->waits.times.running += input->waits.times.running;
	sum->waits.times.blocked += input->waits.times.blocked;
	sum->waits.times.preempted += input->waits.times.preempted;
}

struct error *sum_add(struct sum *sum, struct pipeline *input)
{
	struct pipeline *total = sum->pipeline;
	/* For its times, and to choose among folded functions while the callers are its own. */
	report_build(&input->report, &input->profile, &input->names, &input->filter,
		     (struct report_options){ 0 });
	CLEANUP(adoption_deinit) struct adoption adoption;
	adoption_init(&adoption, &total->profile, &input->profile, &input->names);
	TRY(add_events(total, input, adoption.events));
	adoption_add_profile(&adoption);
	for (size_t i = 0; i < total->sinks.count; i++) {
		struct sample_sink *sink = total->sinks.items[i];
		if (sink->adopt)
			sink->adopt(sink, input->sinks.items[i], &adoption);
	}
	add_host(sum, &input->recording.host);
	add_doubts(total, input);
	sum->wall_time = saturating_add(sum->wall_time, input->report.wall_time);
	sum->cpu_time = saturating_add(sum->cpu_time, input->report.cpu_time);
	sum->count++;
	return NULL;
}

struct error *sum_finish(struct sum *sum)
{
	struct pipeline *total = sum->pipeline;
	struct recording *recording = &total->recording;
	CLEANUP(freep) char *target = recording->host.target;
	recording->host.target =
		must_format("%zu inputs%s%s", sum->count, target ? ": " : "", target ? target : "");
	recording->has_end = true;
	recording->end.time = sum->wall_time;
	profile_extend(&total->profile, sum->wall_time);
	TRY(pipeline_finish_sinks(total));
	pipeline_build_report(total);
	total->report.cpu_time = sum->cpu_time;
	report_add_notes(&total->report, &total->names, &total->filter);
	const enum split by = total->profile.needs.by;
	if (by == SPLIT_PID || by == SPLIT_TID || by == SPLIT_CPU)
		NOTE(&total->report,
		     "A row of --by adds up all that has its number, in any input.");
	return NULL;
}
