/*
 * session: one run of kprof-record, from the first counter to the exit status.
 * setup.c gets it going, and session.c sees it through.
 */
#ifndef RECORD_SESSION_H
#define RECORD_SESSION_H

#include "record/attach.h"
#include "record/cgroup.h"
#include "record/command.h"
#include "record/output.h"

/* All zeros, but for the first two, before session_set_up(). */
struct session {
	const struct options *options;
	const struct machine *machine;
	struct rlimits limits;
	struct plan plan;
	struct attach attach;
	struct cgroup cgroup;
	struct output output;
	struct command command;
	struct rings rings;
	struct counters counters;
	struct preamble preamble;
	struct writer *writer;
	struct drain *drain;
	bool is_sampling;
	bool command_has_written; /* To the terminal. */
};

/* On success the writer is running. On failure no command has run, and no file has changed. */
MUST_CHECK struct error *session_set_up(struct session *session);
MUST_CHECK struct error *session_start_sampling(struct session *session);
/* With --off-cpu, asks /proc about the threads that no switch record accounts for. */
void session_survey_waits(struct session *session);
void session_deinit(struct session *session);

/* Records, reports any failure, and returns the exit status. */
int session_run(const struct options *options, const struct machine *machine);

#endif
