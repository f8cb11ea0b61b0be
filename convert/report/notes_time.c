/* The notes on CPU time that no sample stands for, and on samples that come late. */
#include "convert/report/notes.h"

#include "libutil/text.h"

/* Less than this share of the time, or of what is missing, is not worth a word. */
#define LEAST_SHARE 10

struct gap {
	uint64_t missing;
	uint64_t explained;
	struct buffer causes;
};

/* `time` is the most that the evidence for this cause accounts for. */
PRINTF_LIKE(3, 4) static void add_cause(struct gap *gap, uint64_t time, const char *format, ...)
{
	time = MIN(time, gap->missing - gap->explained);
	if (time <= gap->missing / LEAST_SHARE)
		return;
	gap->explained += time;
	CLEANUP(freep) char *cause = FORMATTED(format);
	buffer_printf(&gap->causes, " About %s %s.", text_duration(time).text, cause);
}

static uint64_t usual_period(const struct event_report *clock)
{
	const struct perf_event_attr *attr = &clock->event->attr;
	if (!event_counts_time(clock->event))
		return attr->freq ? NS_PER_S / MAX(attr->sample_freq, 1) : 0;
	if (clock->all.weight.samples)
		return clock->all.weight.period / clock->all.weight.samples;
	return attr->freq ? NS_PER_S / MAX(attr->sample_freq, 1) : attr->sample_period;
}

static uint64_t periods(uint64_t count, const struct event_report *clock)
{
	uint64_t time;
	return __builtin_mul_overflow(count, usual_period(clock), &time) ? UINT64_MAX : time;
}

static void find_causes(struct gap *gap, const struct report *report,
			const struct event_report *clock, const struct model *model)
{
	const struct event *event = clock->event;
	const struct end_fact *end = &model->recording->end;
	const bool is_split = model->recording->host.target_kind == TARGET_COMMAND &&
			      (end->user_ns || end->system_ns);
	add_cause(gap, periods(clock->lost, clock), "is in the samples that were lost");
	if (is_split && event->attr.exclude_kernel)
		add_cause(gap, end->system_ns,
			  "was in the kernel, which %s leaves out; record with sudo or "
			  "CAP_PERFMON and CAP_SYSLOG, and without :u",
			  event->name);
	if (is_split && event->attr.exclude_user)
		add_cause(gap, end->user_ns, "was in user space, which %s leaves out", event->name);
	add_cause(
		gap, periods(model->tasks.exit_count, clock),
		"may be in the %s threads that ended: each starts a fresh period, so the start of "
		"a short one is never sampled; raise -F, or record with sudo",
		text_count(model->tasks.exit_count).text);
	if (event->totals.time_enabled && event->totals.time_enabled < report->busy_time)
		add_cause(gap, report->busy_time - event->totals.time_enabled,
			  "passed where no counter ran: in a task's exit, a set-uid program, or "
			  "a child that an option left out");
	const uint64_t rest = gap->missing - gap->explained;
	if (clock->tally.throttled)
		add_cause(gap, rest, "may have passed while the kernel throttled sampling");
	else if (!is_split && event->attr.exclude_kernel)
		add_cause(gap, rest,
			  "may have been in the kernel, which %s leaves out; record with sudo or "
			  "CAP_PERFMON and CAP_SYSLOG, and without :u",
			  event->name);
	else if (rest > gap->missing / 2)
		add_cause(gap, rest, "has no cause that the recording shows");
}

static bool is_cycles(const struct event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE &&
	       (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

static const struct event_report *find_cycles(const struct report *report)
{
	VECTOR_FOR_EACH (item, &report->events) {
		if (is_cycles(item->event))
			return item;
	}
	return NULL;
}

/* At a frequency, each sample of cycles stands for about the same time; its period does not say. */
static uint64_t time_of_cycles(const struct report *report, const struct event_report *cycles,
			       const struct model *model)
{
	const struct perf_event_attr *attr = &cycles->event->attr;
	const struct end_fact *end = &model->recording->end;
	const uint64_t left_out = (attr->exclude_kernel ? end->system_ns : 0) +
				  (attr->exclude_user ? end->user_ns : 0);
	const uint64_t most = report->busy_time - MIN(report->busy_time, left_out);
	return attr->freq ? MIN(most, periods(cycles->all.weight.samples, cycles)) : most;
}

void note_missing_time(struct report *report, const struct model *model)
{
	const struct event_report *clock = report->clock ? report->clock : find_cycles(report);
	if (!clock)
		return;
	const uint64_t sampled =
		report->clock ? clock->all.weight.period : time_of_cycles(report, clock, model);
	struct gap gap = { .missing = report->busy_time - MIN(report->busy_time, sampled) };
	/* A run also ends within a period. */
	if (gap.missing <= MAX(LEAST_ACCOUNTED, periods(2, clock)) ||
	    gap.missing <= report->busy_time / LEAST_SHARE)
		return;
	find_causes(&gap, report, clock, model);
	NOTE(report,
	     "The samples stand for only %.0f%% of the target's CPU time, and %s is missing.%s",
	     percent(sampled, report->busy_time), text_duration(gap.missing).text,
	     buffer_text(&gap.causes));
	buffer_deinit(&gap.causes);
}

void note_skid(struct report *report)
{
	VECTOR_FOR_EACH (item, &report->events) {
		const struct perf_event_attr *attr = &item->event->attr;
		const bool is_hardware = attr->type == PERF_TYPE_HARDWARE ||
					 attr->type == PERF_TYPE_HW_CACHE ||
					 attr->type == PERF_TYPE_RAW;
		if (!is_hardware || attr->precise_ip || !item->all.weight.samples)
			continue;
		NOTE(report,
		     "%s: a sample lands some instructions after its cause (skid), so a line may "
		     "bear "
		     "the cost of those before it; the modifier :P lessens that, if the CPU can.",
		     item->event->name);
		return;
	}
}
