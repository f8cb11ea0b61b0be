/*
 * target: what is recorded: a command, running processes, a cgroup or the whole system.
 */
#ifndef RECORD_TARGET_TARGET_H
#define RECORD_TARGET_TARGET_H

#include "libutil/perf/tasks.h"
#include "record/target/cgroup.h"
#include "record/target/command.h"
#include "record/target/running.h"

/* A zero or a NULL is "not given". */
struct target_settings {
	enum target_kind kind;
	char *const *command; /* With another kind than TARGET_COMMAND, it only sets the time. */
	struct number_list cpus;
	struct number_list pids;
	struct number_list tids;
	const char *cgroup;
	bool tree; /* The running descendants of `pids` are targets too. */
	bool no_inherit;
};

/* All zeros is none. */
struct target {
	const struct target_settings *settings;
	const struct system *system;
	struct running running;
	size_t children_left_out; /* Running children of -p that are no targets. */
	struct cgroup cgroup;
	struct command command;
};

/* Starts nothing. Call target_deinit() whatever the outcome. */
MUST_CHECK struct error *target_find(struct target *target, const struct target_settings *settings,
				     const struct system *system);
void target_deinit(struct target *target);

/* True if the command, or one of the running processes, is a Go program. */
bool target_runs_go(const struct target *target);

/* For titles; the caller frees it. */
NEVER_NULL char *target_describe(const struct target *target);

/* Adds those live threads of `tasks` that are sampled, as keys of a pid and a tid. */
void target_list_threads(const struct target *target, const struct tasks *tasks,
			 struct table *threads);

#endif
