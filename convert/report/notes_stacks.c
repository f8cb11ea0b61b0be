/* The note on why stacks are truncated. */
#include <inttypes.h>

#include "convert/report/notes.h"

static const struct {
	const char *cause;
	const char *remedy;
} explanations[TRUNCATION_COUNT] = {
	[TRUNCATION_COPY_FULL] = { "the stack copy was too small",
				   "raise it with --call-graph dwarf,65528; without root, raise "
				   "ulimit -l too, as all CPUs' rings must fit under it" },
	[TRUNCATION_PAGE_ABSENT] = { "a stack page was not resident, as with a large untouched "
				     "local array",
				     "a larger copy does not help, but --call-graph fp can" },
	[TRUNCATION_DROPPED] = { "the recorder dropped the stack copy under load",
				 "lower -F, or write to a faster place" },
	[TRUNCATION_NO_MEMORY] = { "the process was in exec or exit, and had no stack",
				   "nothing can be done" },
	[TRUNCATION_OTHER_STACK] = { "the thread was on another stack, such as a signal stack",
				     "--call-graph fp can cross stacks" },
	[TRUNCATION_GO_STACK] = { "Go's runtime had switched stacks, and no frame pointer led back",
				  "for C code, build with CGO_CFLAGS='-O2 "
				  "-fno-omit-frame-pointer'; "
				  "for stack growth and signals, nothing can be done" },
	[TRUNCATION_NO_UNWIND_INFO] = { "there is no unwind information or frame pointer in",
					"build it with -fasynchronous-unwind-tables, or install "
					"its debug file" },
	[TRUNCATION_NO_BINARY] = { "the binary that ran is missing:",
				   "put it under --symfs, or record with --self-contained" },
	[TRUNCATION_NO_MAPPING] = { "an address lay in no known mapping",
				    "unless mapping records were lost, the code has wrong unwind "
				    "information" },
	[TRUNCATION_REGISTER] = { "the walk needed a register that was not recorded",
				  "for waits, record with CAP_PERFMON" },
	[TRUNCATION_NO_USER_STATE] = { "the kernel recorded no user-space part, as in a thread "
				       "that is exiting",
				       "nothing can be done" },
	[TRUNCATION_RED_ZONE] = { "a function kept the way to its caller below the stack pointer, "
				  "which the kernel does not copy",
				  "if it is your assembly, keep it above" },
	[TRUNCATION_JIT_PROLOGUE] = { "generated code may have been in a prologue or epilogue, "
				      "where its caller is not known",
				      "nothing can be done" },
	[TRUNCATION_BAD_RULE] = { "the unwind information did not fit the stack",
				  "check the CFI of any assembly" },
	[TRUNCATION_SKID] = { "the thread had left the function of the precise address when its "
			      "stack was copied",
			      "record without :p for complete stacks" },
	[TRUNCATION_FRAME_POINTER] = { "the frame-pointer chain breaks in",
				       "record with -g, which needs none" },
	[TRUNCATION_DEPTH_LIMIT] = { "the kernel's depth limit was reached",
				     "record with -g, or raise kernel.perf_event_max_stack" },
	[TRUNCATION_PYTHON_DEPTH] = { "there were too many Python frames",
				      "the innermost are kept" },
	[TRUNCATION_NO_USER_PART] = { "the user-space part is missing, or of a CPU that kprof "
				      "cannot unwind",
				      "record with frame pointers" },
	[TRUNCATION_EARLIER] = { "the stack was already truncated when this file was written",
				 "convert the recording itself to see why" },
};

static const char *truncation_remedy(const struct truncation_tally *tally,
				     const struct event_table *events)
{
	const enum truncation truncation = tally->cause;
	const struct binary *blamed = tally->blamed;
	if (truncation == TRUNCATION_NO_UNWIND_INFO && blamed && blamed->kind == BINARY_ANONYMOUS)
		return "have the runtime keep frame pointers in the code that it generates";
	bool has_chains = true, can_grow = false, samples_switches = false;
	VECTOR_FOR_EACH (event, &events->list) {
		const uint32_t size = (*event)->attr.sample_stack_user;
		/* The timer sampler's largest copy is a note's, a little under the kernel's. */
		can_grow |=
			size && size < NOTE_MAX_BYTES && (tally->of_waits || !(*event)->is_off_cpu);
		has_chains &= !(*event)->attr.exclude_callchain_user;
		samples_switches |=
			(*event)->is_off_cpu && (*event)->attr.config != PERF_COUNT_SW_DUMMY;
	}
	if (truncation == TRUNCATION_GO_STACK && !has_chains)
		return "to have those recorded too, make the Go program itself the command, or the "
		       "target of -p";
	if (truncation == TRUNCATION_REGISTER && samples_switches)
		return "those waits were already under way when the recorder first saw them";
	if (truncation == TRUNCATION_COPY_FULL && !can_grow)
		return "there is no larger, but with frame pointers --call-graph fp needs "
		       "none";
	return explanations[truncation].remedy;
}

/* Waits differ in length by many powers of ten, so they go by their time. */
static uint64_t amount_of(struct weight weight, bool of_waits)
{
	return of_waits ? weight.period : weight.samples;
}

static void note_kind(struct report *report, const struct model *model, bool of_waits)
{
	const struct profile *profile = report->profile;
	const struct truncation_tally *most = NULL;
	uint64_t truncated = 0, all = 0;
	for (uint32_t i = 0; i < profile->truncations.count; i++) {
		const struct truncation_tally *tally = table_value(&profile->truncations, i);
		if (tally->of_waits != of_waits)
			continue;
		truncated += amount_of(tally->weight, of_waits);
		if (!most || amount_of(tally->weight, of_waits) > amount_of(most->weight, of_waits))
			most = tally;
	}
	if (!most)
		return;
	VECTOR_FOR_EACH (event, &report->events) {
		if (event->tally.has_stacks && event_is_waits(event->event) == of_waits)
			all += amount_of(event->all.weight, of_waits);
	}
	CLEANUP(freep) char *extent =
		of_waits ?
			must_format("%.1f%% of the blocked time has a [truncated] stack. In %.1f%%",
				    visible_percent(truncated, all),
				    visible_percent(most->weight.period, all)) :
			must_format("%" PRIu64 " of %" PRIu64
				    " stacks (%.1f%%) are [truncated]. In %" PRIu64,
				    truncated, all, visible_percent(truncated, all),
				    most->weight.samples);
	NOTE(report, "%s, %s%s%s; %s.", extent, explanations[most->cause].cause,
	     most->blamed ? " " : "", most->blamed ? most->blamed->name : "",
	     truncation_remedy(most, &model->recording->events));
}

void note_truncations(struct report *report, const struct model *model)
{
	note_kind(report, model, false);
	note_kind(report, model, true);
}
