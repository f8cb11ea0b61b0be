/* notes: the sentences that close a report, on all that makes it doubtful and what to do. */
#include <inttypes.h>

#include "convert/profile/report.h"
#include "libutil/text.h"

#define FEW_SAMPLES 100
/* The kernel accounts for CPU time by the tick, so less than this is too rough. */
#define LEAST_ACCOUNTED (50 * NS_PER_MS)
#define BINARIES_EXPLAINED 5
/* What is worth a note must not read as 0.0%. */
#define LEAST_SHOWN 0.1
#define NOTE(report, ...) VECTOR_PUSH(&(report)->notes, must_format(__VA_ARGS__))

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static double visible_percent(uint64_t part, uint64_t whole)
{
	return MAX(percent(part, whole), LEAST_SHOWN);
}

/* What a share is of. Events are not added up, as their periods have different units. */
static const char *samples_of(const struct report *report, const struct event *event)
{
	return report->events.count > 1 ? event->name : "the samples";
}

static void note_input(struct report *report, const struct model *model)
{
	const struct recording *recording = model->recording;
	if (!recording_is_whole(recording))
		NOTE(report, "The input is cut or damaged; this is all that could be saved.");
	if (model->gap_count)
		NOTE(report,
		     "Mapping records were lost %" PRIu64 " time%s; samples that they may have "
		     "explained are " UNKNOWN_NAME ".",
		     model->gap_count, text_plural(model->gap_count));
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
	if (totals->shed_samples > totals->lost)
		return "as the output was too slow; lower -F, or write to a faster place";
	/* A full ring leaves a record once it has room again; a tick that was skipped leaves none.
	 */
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
	if (totals->shed_stacks)
		NOTE(report, "%s: %" PRIu64 " sample%s kept no stack, as the output was too slow.",
		     name, totals->shed_stacks, text_plural(totals->shed_stacks));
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

static const char *const cut_causes[CUT_COUNT][2] = {
	[CUT_DUMP_FULL] = { "the stack dump was too small",
			    "raise it with --call-graph dwarf,65528" },
	[CUT_PAGE_ABSENT] = { "a stack page was not resident, as with a large untouched local "
			      "array",
			      "a larger dump does not help, but --call-graph fp can" },
	[CUT_SHED] = { "the recorder shed the dump under load",
		       "lower -F, or write to a faster place" },
	[CUT_NO_MEMORY] = { "the process was in exec or exit, and had no stack",
			    "nothing can be done" },
	[CUT_OTHER_STACK] = { "the thread was on another stack, such as a signal stack",
			      "--call-graph fp can cross stacks" },
	[CUT_NO_TABLE] = { "there is no unwind table or frame pointer in",
			   "build it with -fasynchronous-unwind-tables, or install its debug "
			   "file" },
	[CUT_NO_BINARY] = { "the binary that ran is missing:",
			    "put it under --symfs, or record with --self-contained" },
	[CUT_NO_MAPPING] = { "an address lay in no known mapping",
			     "unless mapping records were lost, the code has wrong unwind tables" },
	[CUT_REGISTER] = { "the walk needed a register that was not recorded",
			   "for waits, record with CAP_PERFMON" },
	[CUT_BAD_RULE] = { "an unwind table did not fit the stack",
			   "check the CFI of any assembly" },
	[CUT_FRAME_POINTER] = { "the frame-pointer chain breaks in",
				"record with -g, which needs none" },
	[CUT_DEPTH_LIMIT] = { "the kernel's depth limit was reached",
			      "record with -g, or raise kernel.perf_event_max_stack" },
	[CUT_NO_USER_PART] = { "the user-space part is missing, or of a CPU that kprof cannot "
			       "unwind",
			       "record with frame pointers" },
	[CUT_EARLIER] = { "the stack was already cut when this perf.data was written",
			  "convert the recording itself to see why" },
};

static const char *cut_remedy(enum cut cut, const struct binary *blamed,
			      const struct event_table *events)
{
	if (cut == CUT_NO_TABLE && blamed && blamed->kind == BINARY_ANONYMOUS)
		return "have the runtime keep frame pointers in the code that it generates";
	bool can_grow = false, samples_switches = false;
	VECTOR_FOR_EACH (event, &events->list) {
		const uint32_t size = (*event)->attr.sample_stack_user;
		can_grow |= size && size < STACK_DUMP_MAX;
		samples_switches |=
			(*event)->is_off_cpu && (*event)->attr.config != PERF_COUNT_SW_DUMMY;
	}
	if (cut == CUT_REGISTER && samples_switches)
		return "those waits were already under way when the recorder first saw them";
	if (cut == CUT_DUMP_FULL && !can_grow)
		return "the kernel has no larger, but with frame pointers --call-graph fp needs "
		       "none";
	return cut_causes[cut][1];
}

static void note_cuts(struct report *report, const struct model *model)
{
	const struct table *cuts = &report->profile->cuts;
	if (!cuts->count)
		return;
	uint32_t main = 0;
	for (uint32_t i = 1; i < cuts->count; i++) {
		if (*(const uint64_t *)table_value(cuts, i) >
		    *(const uint64_t *)table_value(cuts, main))
			main = i;
	}
	const struct key *key = table_key(cuts, main);
	const struct binary *blamed = key->low ? model->binaries.list.items[key->low - 1] : NULL;
	const uint64_t all = report->truncated_stacks + report->profile->whole_stacks;
	NOTE(report,
	     "%" PRIu64 " of %" PRIu64 " stacks (%.1f%%) are [truncated]. In %" PRIu64
	     ", %s%s%s; %s.",
	     report->truncated_stacks, all, visible_percent(report->truncated_stacks, all),
	     *(const uint64_t *)table_value(cuts, main), cut_causes[key->high][0],
	     blamed ? " " : "", blamed ? blamed->name : "",
	     cut_remedy((enum cut)key->high, blamed, &model->recording->events));
}

/* The samples of one event that have no name in one binary. */
struct nameless {
	struct binary *binary;
	const struct event *event;
	struct weight weight;
	double share;
};

static int largest_share_first(const void *left, const void *right)
{
	const struct nameless *a = left, *b = right;
	if (a->share != b->share)
		return COMPARE(b->share, a->share);
	return a->binary != b->binary ? COMPARE(a->binary->index, b->binary->index) :
					COMPARE(a->event->index, b->event->index);
}

/* Returns `*count` of them, the largest first. The caller frees them. */
static struct nameless *find_nameless(const struct report *report, struct names *names,
				      size_t *count)
{
	const struct model *model = names->model;
	const struct event_table *events = &model->recording->events;
	CLEANUP(freep) struct weight *wholes = must_calloc(events->list.count, sizeof(*wholes));
	CLEANUP(table_deinit) struct table found;
	table_init(&found, sizeof(struct nameless));
	for (uint32_t i = 0; i < report->profile->buckets.count; i++) {
		const struct bucket bucket = profile_bucket(report->profile, i);
		const struct function *function =
			names_function(names, names_function_of(names, bucket.leaf));
		weight_add(&wholes[bucket.event], bucket.weight);
		if (function->mangled || bucket.has_no_stack)
			continue;
		/* What keeps the kernel's names from us keeps its modules' too. */
		const bool shares_cause =
			function->binary->kind == BINARY_MODULE && model->kernel_names.problem;
		struct binary *binary = shares_cause ? model->kernel : function->binary;
		struct nameless *item = table_ensure(&found, key_pair(bucket.event, binary->index));
		item->binary = binary;
		item->event = events->list.items[bucket.event];
		weight_add(&item->weight, bucket.weight);
	}
	struct nameless *list = must_calloc(found.count, sizeof(*list));
	for (uint32_t i = 0; i < found.count; i++) {
		list[i] = *(struct nameless *)table_value(&found, i);
		list[i].share = weight_share(list[i].weight, wholes[list[i].event->index]);
	}
	sort_items(list, found.count, sizeof(*list), largest_share_first);
	*count = found.count;
	return list;
}

static bool is_new(struct table *set, struct key key)
{
	const uint32_t known = set->count;
	return table_intern(set, key) == known;
}

/* A binary has one note, for the event where it matters most; under 1%, only if the cause is new.
 */
static void note_missing_names(struct report *report, struct names *names)
{
	size_t count, explained = 0, others = 0;
	CLEANUP(freep) struct nameless *list = find_nameless(report, names, &count);
	CLEANUP(table_deinit) struct table told;
	table_init(&told, 0);
	double largest_other = 0;
	for (const struct nameless *item = list; item < list + count; item++) {
		if (!is_new(&told, key_number(item->binary->index)))
			continue;
		const char *cause = names_explain_missing(names, item->binary);
		if ((is_new(&told, key_text(cause, 0)) || item->share >= 1) &&
		    explained++ < BINARIES_EXPLAINED) {
			NOTE(report, "No names for %.1f%% of %s, in %s: %s.",
			     MAX(item->share, LEAST_SHOWN), samples_of(report, item->event),
			     item->binary->name, cause);
		} else {
			others++;
			largest_other = MAX(largest_other, item->share);
		}
	}
	if (others)
		NOTE(report, "No names for up to %.1f%% in %zu more binar%s.",
		     MAX(largest_other, LEAST_SHOWN), others, others == 1 ? "y" : "ies");
#ifndef HAVE_LIBIBERTY
	if (names->has_mangled)
		NOTE(report, "C++ and Rust names are left mangled: this kprof was built without "
			     "libiberty.");
#endif
}

static void note_unverified(struct report *report, const struct model *model)
{
	CLEANUP(buffer_deinit) struct buffer list = { 0 };
	size_t count = 0;
	VECTOR_FOR_EACH (item, &model->binaries.list) {
		const struct binary *binary = *item;
		const bool is_perf_map = binary->kind == BINARY_ANONYMOUS &&
					 model->jits.symbols.count &&
					 !model->recording->identifies_files;
		const bool is_unverified =
			binary->state == FILE_UNVERIFIED || is_perf_map ||
			(binary == model->kernel && model->kernel_names.is_unverified);
		if (binary->is_hit && is_unverified && count++ < BINARIES_EXPLAINED)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", binary->name);
	}
	if (count)
		NOTE(report,
		     "Names in %s%s are unverified: the input does not say which files ran, so "
		     "those that are there now were used.",
		     buffer_text(&list), count > BINARIES_EXPLAINED ? " and others" : "");
}

static uint64_t cut_in_generated_code(const struct report *report, const struct model *model)
{
	const struct table *cuts = &report->profile->cuts;
	uint64_t count = 0;
	for (uint32_t i = 0; i < cuts->count; i++) {
		const uint64_t binary = table_key(cuts, i)->low;
		if (binary && model->binaries.list.items[binary - 1]->kind == BINARY_ANONYMOUS)
			count += *(const uint64_t *)table_value(cuts, i);
	}
	return count;
}

/* perf inject --jit makes a file of each generated function, and those need no map. */
static bool has_injected_code(const struct model *model)
{
	VECTOR_FOR_EACH (binary, &model->binaries.list) {
		if ((*binary)->kind == BINARY_FILE &&
		    starts_with(basename((*binary)->path), "jitted-"))
			return true;
	}
	return false;
}

static void note_runtimes(struct report *report, const struct model *model)
{
	if (has_injected_code(model))
		return;
	static const char *const advice[RUNTIME_COUNT] = {
		[RUNTIME_NODE] = "To name JavaScript functions, run node with --perf-basic-prof "
				 "--interpreted-frames-native-stack.",
		[RUNTIME_JAVA] = "To name Java methods and their callers, run java with "
				 "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
				 "-XX:+DumpPerfMapAtExit.",
		[RUNTIME_PYTHON] =
			"To name Python functions, run Python 3.12 or later as python -X perf, "
			"and record with -g.",
	};
	/* A map is not enough: Python's frames are only callers, and Java's need a second flag. */
	const bool lacks_callers[RUNTIME_COUNT] = {
		[RUNTIME_JAVA] =
			percent(cut_in_generated_code(report, model), report->samples) >= 10,
		[RUNTIME_PYTHON] = !report->profile->whole_stacks && !report->truncated_stacks,
	};
	uint64_t unnamed[RUNTIME_COUNT] = { 0 };
	VECTOR_FOR_EACH (map, &model->jits.maps) {
		if (!(*map)->has_lines || lacks_callers[(*map)->runtime])
			unnamed[(*map)->runtime] += (*map)->samples;
	}
	for (size_t i = RUNTIME_NONE + 1; i < RUNTIME_COUNT; i++) {
		if (percent(unnamed[i], report->samples) >= 1)
			NOTE(report, "%s", advice[i]);
	}
}

/* The kernel's account of the command's user time shows how much of it a clock never saw. */
static void note_unsampled_time(struct report *report, const struct recording *recording)
{
	const uint64_t accounted = recording->end.user_ns;
	VECTOR_FOR_EACH (item, &report->events) {
		const struct event *event = item->event;
		if (!event_counts_time(event) || event_is_waits(event) || event->attr.exclude_user)
			continue;
		if (accounted > LEAST_ACCOUNTED && item->all.weight.period < accounted / 2 &&
		    !item->lost && !item->tally.throttled)
			NOTE(report,
			     "The samples stand for only %.0f%% of the command's CPU time. The "
			     "rest was between ticks, left out by an option, or in a set-uid "
			     "program, which only root may profile.",
			     percent(item->all.weight.period, report->cpu_time));
		return;
	}
}

static void note_unsampled_kernel(struct report *report, const struct recording *recording)
{
	if (recording->end.system_ns < recording->end.user_ns)
		return;
	const struct event_report *clock = NULL;
	VECTOR_FOR_EACH (item, &report->events) {
		if (event_is_waits(item->event))
			continue;
		if (!item->event->attr.exclude_kernel)
			return;
		if (!clock && event_counts_time(item->event))
			clock = item;
	}
	if (clock && !clock->lost && !clock->tally.throttled &&
	    report->busy_time > 2 * clock->all.weight.period + LEAST_ACCOUNTED)
		NOTE(report,
		     "The target ran for %s, but %s saw only %s, as it leaves out the kernel; "
		     "record with sudo or CAP_PERFMON, and without :u.",
		     text_duration(report->busy_time).text, clock->event->name,
		     text_duration(clock->all.weight.period).text);
}

static const char *why_no_samples(const struct report *report, const struct recording *recording)
{
	if (!recording_is_whole(recording))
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
	const struct host *host = &model->recording->host;
	if (filter->refused && !filter->passed) {
		CLEANUP(buffer_deinit) struct buffer choices = { 0 };
		filter_describe_choices(filter, &model->recording->events, &choices);
		NOTE(report, "No sample matches the filters: %s.", buffer_text(&choices));
		return;
	}
	if (host->target_kind == TARGET_COMMAND && !filter->is_active)
		note_unsampled_time(report, model->recording);
	note_unsampled_kernel(report, model->recording);
	if (!report->samples) {
		NOTE(report, "There are no samples: %s.", why_no_samples(report, model->recording));
		return;
	}
	bool is_mapped = false;
	VECTOR_FOR_EACH (event, &report->events) {
		VECTOR_FOR_EACH (row, &event->all.binaries.list)
			is_mapped |= row->binary != model->unknown;
	}
	if (!is_mapped && !model->recording->identifies_files)
		NOTE(report,
		     "No sample falls in any mapping; name the program with --elf FILE[@ADDR].");
	note_few_samples(report);
	if (!report->waits && report->busy_time && report->wall_time > 50 * NS_PER_MS &&
	    report->busy_time < report->wall_time / 2)
		NOTE(report,
		     "The target mostly waited, blocked or for a free CPU: it ran %.0f%% of the "
		     "time. --off-cpu shows which, and where.",
		     percent(report->busy_time, report->wall_time));
}

/* No build flag gives lines to the kernel's code, or to generated code. */
static void note_lines(struct report *report)
{
	VECTOR_FOR_EACH (event, &report->events) {
		struct weight unplaced = { 0 };
		VECTOR_FOR_EACH (row, &event->lines.list) {
			if (!row->file && row->binary->kind == BINARY_FILE)
				weight_add(&unplaced, row->self);
		}
		const double share = weight_share(unplaced, event->all.weight);
		if (share < 1)
			continue;
		NOTE(report,
		     "No source line for %.1f%% of %s; build with -g (for Rust, debug = "
		     "\"line-tables-only\"), or install the debug symbols.",
		     share, samples_of(report, event->event));
		return;
	}
}

static void note_split(struct report *report)
{
	const enum split by = report->profile->needs.by;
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
	note_amount(report, model, filter);
	VECTOR_FOR_EACH (event, &report->events)
		note_loss(report, event, filter->is_active);
	if (report->waits && report->waits->abandoned)
		NOTE(report,
		     "Switch records were lost during %" PRIu64
		     " wait%s, and the time in the gap is not counted.",
		     report->waits->abandoned, text_plural(report->waits->abandoned));
	note_cuts(report, model);
	if (report->profile->needs.addresses) {
		note_missing_names(report, names);
		note_unverified(report, model);
	}
	note_split(report);
	note_lines(report);
	note_runtimes(report, model);
}
