/* The notes on the input, on loss and on the amount of samples, and the order of all notes. */
#include "convert/report/notes.h"

#include <inttypes.h>

#include "libutil/os/log.h"
#include "libutil/text.h"

#define FEW_SAMPLES 100

static void note_input(struct report *report, const struct model *model)
{
	const struct recording *recording = model->recording;
	if (!recording_is_complete(recording))
		NOTE(report, INCOMPLETE_NOTE);
	if (recording->estimates_counts)
		NOTE(report, "A pprof profile holds only sums, so the periods are exact but the "
			     "numbers of samples are estimated.");
	if (model->tasks.gap_count)
		NOTE(report,
		     "Mapping records were lost %" PRIu64 " time%s; samples that they may have "
		     "explained are " UNKNOWN_NAME ".",
		     model->tasks.gap_count, text_plural(model->tasks.gap_count));
	if (recording->unknown_records || recording->unknown_features)
		NOTE(report,
		     "Skipped %" PRIu64 " unknown record%s and %" PRIu64
		     " unknown header feature%s.",
		     recording->unknown_records, text_plural(recording->unknown_records),
		     recording->unknown_features, text_plural(recording->unknown_features));
}

static const char *why_lost(const struct report *report, const struct event_report *event)
{
	const struct event_totals *totals = &event->event->totals;
	if (totals->dropped_samples > totals->lost)
		return "as the output was too slow; lower -F, or write to a faster place";
	/* A full ring leaves a record once it has room again; a skipped tick leaves none. */
	uint64_t by_full_rings = 0;
	VECTOR_FOR_EACH (tally, &report->profile->events)
		by_full_rings += tally->lost_records;
	if (event_counts_time(event->event) && !event_is_waits(event->event) &&
	    by_full_rings < event->lost / 2 + 1)
		return "as the kernel skipped ticks that came too fast, or a ring was full at the "
		       "end; lower the rate";
	return "as the rings were full; raise -m, or lower the rate";
}

static void note_loss(struct report *report, const struct event_report *event, bool is_filtered)
{
	const char *name = event->event->name;
	const struct event_totals *totals = &event->event->totals;
	const uint64_t samples = event->all.weight.samples;
	/* Nobody knows which of the lost samples a filter would have passed. */
	CLEANUP(freep) char *share =
		is_filtered ? must_strdup("in the whole recording") :
			      must_format("(%.1f%%)",
					  visible_percent(event->lost, event->lost + samples));
	if (event->lost)
		NOTE(report, "%s: %" PRIu64 " sample%s lost %s, %s.", name, event->lost,
		     event->lost == 1 ? " was" : "s were", share, why_lost(report, event));
	if (totals->dropped_stacks)
		NOTE(report, "%s: %" PRIu64 " sample%s kept no stack, as the output was too slow.",
		     name, totals->dropped_stacks, text_plural(totals->dropped_stacks));
	if (event->tally.throttled)
		NOTE(report,
		     "%s: the kernel throttled sampling %" PRIu64 " time%s, so busy spells are "
		     "undercounted; lower the rate.",
		     name, event->tally.throttled, text_plural(event->tally.throttled));
	const double ran = percent(totals->time_running, totals->time_enabled);
	if (totals->time_enabled && ran < 99.5)
		NOTE(report,
		     "%s: the counter was multiplexed and ran %.1f%% of the time; record fewer "
		     "events at once.",
		     name, ran);
	const double stackless = weight_share(event->tally.no_stack, event->all.weight);
	if (stackless >= LEAST_SHOWN)
		NOTE(report,
		     "%s: %.1f%% of the blocked time has [no stack]: those waits were too short to "
		     "catch, or their stacks were lost or could not be read.",
		     name, stackless);
}

static const char *why_no_samples(const struct report *report, const struct recording *recording)
{
	if (!recording_is_complete(recording))
		return "the input ends before the first";
	if (!report->events.count)
		return "the input has no sampling event";
	const struct event *event = report->events.items[0].event;
	if (!event->attr.sample_period)
		return "its events were counted, not sampled";
	if (recording->has_end && recording->end.time <= recording->host.start_time)
		return "the run ended before --delay did";
	if (!event_counts_time(event) && !event->attr.freq)
		return event->attr.sample_period == 1 ?
			       "the event did not occur" :
			       "the event did not occur as often as its period; try -c 1";
	/* Given a frequency, the kernel samples the first of these that occurs. */
	const uint32_t type = event->attr.type;
	if (!event_counts_time(event) &&
	    (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
	     type == PERF_TYPE_BREAKPOINT))
		return "the event hardly occurred, if at all";
	if (report->wall_time && report->wall_time < 20 * NS_PER_MS)
		return "the run was too short; give it more work, or raise -F";
	if (report->busy_time > LEAST_ACCOUNTED)
		return "the target ran, but not where or when it was sampled";
	if (recording->host.children_left_out)
		return "the process itself hardly used the CPU";
	if (!report->busy_time)
		return "the target hardly used the CPUs that were sampled; if it waits, --off-cpu "
		       "shows where";
	return "the target hardly used the CPU; --off-cpu shows where it waits";
}

static void note_few_samples(struct report *report)
{
	VECTOR_FOR_EACH (item, &report->events) {
		const struct event *event = item->event;
		const uint64_t samples = item->all.weight.samples;
		if (!samples || samples >= FEW_SAMPLES || weight_is_exact(event, item->all.weight))
			continue;
		const bool is_alone = report->events.count == 1;
		NOTE(report,
		     "With only %" PRIu64
		     " sample%s%s%s the shares are rough; record for longer, or %s.",
		     samples, text_plural(samples), is_alone ? "" : " of ",
		     is_alone ? "" : event->name,
		     event_counts_time(event) || event->attr.freq ? "raise -F" : "lower -c");
		return;
	}
}

static void note_amount(struct report *report, const struct model *model,
			const struct filter *filter)
{
	if (report->nothing_passed) {
		CLEANUP(buffer_deinit) struct buffer choices = { 0 };
		filter_describe_choices(filter, &model->recording->events, &choices);
		NOTE(report, "No sample matches the filters: %s.", buffer_text(&choices));
		return;
	}
	note_missing_time(report, model);
	if (!report->samples && report->is_interval)
		return;
	if (!report->samples) {
		NOTE(report, "There are no samples: %s.", why_no_samples(report, model->recording));
		return;
	}
	bool is_mapped = false;
	VECTOR_FOR_EACH (event, &report->events) {
		VECTOR_FOR_EACH (row, &event->all.binaries.list)
			is_mapped |= row->binary != model->unknown;
	}
	if (!is_mapped && !model->recording->tracks_mappings)
		NOTE(report,
		     "No sample falls in any mapping; name the program with --elf FILE[@ADDR].");
	note_few_samples(report);
	if (!report->waits && !model->recording->host.children_left_out && report->busy_time &&
	    report->wall_time > 50 * NS_PER_MS && report->busy_time < report->wall_time / 2)
		NOTE(report,
		     "The target mostly waited, blocked or for a free CPU: it ran %.0f%% of the "
		     "time. --off-cpu shows which, and where.",
		     percent(report->busy_time, report->wall_time));
}

static void note_unmatched(struct report *report, const struct model *model,
			   const struct filter *filter)
{
	CLEANUP(buffer_deinit) struct buffer items = { 0 };
	filter_describe_unmatched(filter, &model->recording->events, &items);
	if (items.size && (filter->passed || filter->refused))
		NOTE(report, "Nothing matches %s.", buffer_text(&items));
}

static void note_split(struct report *report)
{
	const enum split by = report->profile->needs.by;
	if (by == SPLIT_CMDLINE && !report->profile->cmdlines.has_any)
		NOTE(report,
		     "The input has no command lines, so comms stand in; record with --cmdlines.");
	if (by != SPLIT_TIME && by != SPLIT_CPU)
		return;
	const uint64_t field = by == SPLIT_TIME ? PERF_SAMPLE_TIME : PERF_SAMPLE_CPU;
	VECTOR_FOR_EACH (item, &report->events) {
		if (item->all.weight.samples && !(item->event->attr.sample_type & field))
			NOTE(report, "%s: the samples carry no %s, so --by cannot split them.",
			     item->event->name, by == SPLIT_TIME ? "time" : "CPU");
	}
}

void report_add_notes(struct report *report, struct names *names, const struct filter *filter)
{
	const struct model *model = names->model;
	note_input(report, model);
	note_unmatched(report, model, filter);
	note_amount(report, model, filter);
	const uint64_t children = model->recording->host.children_left_out;
	if (children)
		NOTE(report,
		     "%" PRIu64 " child process%s already running, and not recorded; record with "
		     "--tree to include %s.",
		     children, children == 1 ? " was" : "es were", children == 1 ? "it" : "them");
	VECTOR_FOR_EACH (event, &report->events)
		note_loss(report, event, filter->is_active && !report->is_interval);
	if (report->waits && report->waits->abandoned)
		NOTE(report,
		     "Switch records were lost during %" PRIu64
		     " wait%s, and the time in the gap is not counted.",
		     report->waits->abandoned, text_plural(report->waits->abandoned));
	note_truncations(report, model);
	note_python(report);
	if (report->profile->needs.addresses)
		note_names(report, names);
	note_split(report);
	note_lines(report);
	if (report->profile->needs.lines)
		note_skid(report);
	note_runtimes(report, model);
}

void report_log_notes(const struct report *report)
{
	VECTOR_FOR_EACH (note, &report->notes)
		log_note("%s", *note);
}
