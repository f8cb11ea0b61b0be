/* The note on stacks that lack their Python frames. */
#include <inttypes.h>

#include "convert/report/notes.h"

static const char *const explanations[OUTCOME_COUNT] = {
	[OUTCOME_RAN_ON] =
		"the thread ran on before the recorder could read them; that is rarer for "
		"root, on a CPU with no other work, and with --sampler timer",
	[OUTCOME_WOKE] = "the wait was over before the recorder could read them, as most of those "
			 "under a millisecond are",
	[OUTCOME_DENIED] = "the recorder may not read the process's memory; use sudo, or set "
			   "kernel.yama.ptrace_scope to 0",
	[OUTCOME_MISFIT] = "what the recorder read does not fit the native stack, as in the middle "
			   "of a call, or in a patched interpreter",
	[OUTCOME_UNSUPPORTED] = "the interpreter is not a 64-bit CPython 3.9 to 3.15; from 3.12, "
				"python -X perf names its functions",
};

void note_python(struct report *report)
{
	const uint64_t *counts = report->profile->python_stacks;
	uint64_t missed = 0;
	enum python_outcome most = OUTCOME_RAN_ON;
	for (enum python_outcome outcome = most; outcome < OUTCOME_COUNT; outcome++) {
		missed += counts[outcome];
		most = counts[outcome] > counts[most] ? outcome : most;
	}
	const uint64_t all = missed + counts[OUTCOME_JOINED];
	if (missed)
		NOTE(report,
		     "%" PRIu64 " of %" PRIu64 " Python stacks (%.1f%%) have %s. In %" PRIu64
		     ", %s.",
		     missed, all, visible_percent(missed, all),
		     most == OUTCOME_UNSUPPORTED ? "only native frames" : NO_PYTHON_FRAMES_NAME,
		     counts[most], explanations[most]);
}
