/*
 * command: runs the user's command, and holds it back until we are ready.
 * It finds the process as it would be without us. If we die while we hold it, so does it.
 */
#ifndef RECORD_TARGET_COMMAND_H
#define RECORD_TARGET_COMMAND_H

#include <sys/resource.h>

#include "record/os/rlimits.h"
#include "record/os/signals.h"
#include "record/os/system.h"

struct command {
	char *file;
	pid_t pid;   /* 0 if there is no command. */
	int channel; /* Lets it exec, and brings back the reason if it cannot. */
	bool is_traced;
	bool is_released;
	bool adopts_orphans;
	bool has_ended;
	int wait_status;
	struct rusage usage;
};

/* The file that a shell would run, for the caller to free; NULL if there is none. */
char *command_find(const char *name);
/* Finds the program as a shell would, and forks a child that waits before its exec. */
MUST_CHECK struct error *command_fork(struct command *command, char *const *words,
				      const struct rlimits *limits, bool gives_up_stdout);
/* Arranges for it to stop again after its exec, where ptrace is allowed. */
void command_trace(struct command *command);
/* What a program's file gives to those who run it, as in "is set-uid"; or NULL. */
const char *command_privilege_of(const char *file);
/* Fails if its exec would put it out of our reach, or we would strip it of privileges. */
MUST_CHECK struct error *command_check_privileges(const struct command *command,
						  const struct system *system);

/* Lets it go on to its exec. */
void command_exec(struct command *command);
/* Waits for that exec. A traced command then stands before its first instruction. */
MUST_CHECK struct error *command_await_exec(struct command *command);
/* From here on it runs to its end, whatever becomes of us. */
void command_release(struct command *command);

/* Its descendants whose parent dies become our children, and not init's. */
void command_adopt_orphans(struct command *command);
/* Reaps those that have ended, but not our own child `spared`. */
void command_reap_orphans(const struct command *command, pid_t spared);

/* True once it has ended. It does not wait, and leaves a ptrace stop to whoever caused it. */
bool command_poll(struct command *command);
/* Passes on a signal of ours, unless the command got it too. */
void command_forward(const struct command *command, const struct signal_event *event);
void command_terminate(const struct command *command);
/* As a shell reports it. */
int command_exit_status(const struct command *command);

/* Kills a command that was never released. Accepts all zeros. */
void command_deinit(struct command *command);

#endif
