/* The note on why stacks are truncated. */
#include <inttypes.h>

#include "convert/report/notes.h"

static const struct {
	const char *cause;
	const char *remedy;
} explanations[TRUNCATION_COUNT] = {
	[TRUNCATION_COPY_FULL] = { "the stack copy was too small",
				   "raise it with --call-graph dwarf,65528" },
	[TRUNCATION_PAGE_ABSENT] = { "a stack page was not resident, as with a large untouched "
				     "local array",
				     "a larger copy does not help, but --call-graph fp can" },
	[TRUNCATION_DROPPED] = { "the recorder dropped the stack copy under load",
				 "lower -F, or write to a faster place" },
	[TRUNCATION_NO_MEMORY] = { "the process was in exec or exit, and had no stack",
				   "nothing can be done" },
	[TRUNCATION_OTHER_STACK] = { "the thread was on another stack, such as a signal stack",
				     "--call-graph fp can cross stacks" },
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
	[TRUNCATION_BAD_RULE] = { "the unwind information did not fit the stack",
				  "check the CFI of any assembly" },
	[TRUNCATION_FRAME_POINTER] = { "the frame-pointer chain breaks in",
				       "record with -g, which needs none" },
	[TRUNCATION_DEPTH_LIMIT] = { "the kernel's depth limit was reached",
				     "record with -g, or raise kernel.perf_event_max_stack" },
	[TRUNCATION_NO_USER_PART] = { "the user-space part is missing, or of a CPU that kprof "
				      "cannot unwind",
				      "record with frame pointers" },
	[TRUNCATION_EARLIER] = { "the stack was already truncated when this perf.data was written",
				 "convert the recording itself to see why" },
};

static const char *truncation_remedy(enum truncation truncation, const struct binary *blamed,
				     const struct event_table *events)
{
	if (truncation == TRUNCATION_NO_UNWIND_INFO && blamed && blamed->kind == BINARY_ANONYMOUS)
		return "have the runtime keep frame pointers in the code that it generates";
	bool can_grow = false, samples_switches = false;
	VECTOR_FOR_EACH (event, &events->list) {
		const uint32_t size = (*event)->attr.sample_stack_user;
		can_grow |= size && size < STACK_COPY_MAX;
		samples_switches |=
			(*event)->is_off_cpu && (*event)->attr.config != PERF_COUNT_SW_DUMMY;
	}
	if (truncation == TRUNCATION_REGISTER && samples_switches)
		return "those waits were already under way when the recorder first saw them";
	if (truncation == TRUNCATION_COPY_FULL && !can_grow)
		return "the kernel has no larger, but with frame pointers --call-graph fp needs "
		       "none";
	return explanations[truncation].remedy;
}

void note_truncations(struct report *report, const struct model *model)
{
	const struct profile *profile = report->profile;
	const struct truncation_tally *most = NULL;
	for (uint32_t i = 0; i < profile->truncations.count; i++) {
		const struct truncation_tally *tally = table_value(&profile->truncations, i);
		if (!most || tally->samples > most->samples)
			most = tally;
	}
	if (!most)
		return;
	const uint64_t all = profile->truncated_stacks + profile->complete_stacks;
	NOTE(report,
	     "%" PRIu64 " of %" PRIu64 " stacks (%.1f%%) are [truncated]. In %" PRIu64
	     ", %s%s%s; %s.",
	     profile->truncated_stacks, all, visible_percent(profile->truncated_stacks, all),
	     most->samples, explanations[most->cause].cause, most->blamed ? " " : "",
	     most->blamed ? most->blamed->name : "",
	     truncation_remedy(most->cause, most->blamed, &model->recording->events));
}
