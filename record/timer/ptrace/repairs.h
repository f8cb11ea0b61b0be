/*
 * repairs: undoes what being traced and stopped has done to a thread, short transfers aside.
 */
#ifndef RECORD_TIMER_PTRACE_REPAIRS_H
#define RECORD_TIMER_PTRACE_REPAIRS_H

#include "record/timer/ptrace/cpu.h"

/* Has a call made again if it has failed only because of the stop. */
void repair_call(const struct tracee *tracee, const struct registers *registers,
		 const struct system_call *call);

/*
 * For a thread that has called exec while we traced it, and has yet to run the program. If that has
 * cost it the privileges of a set-uid program, it does the exec again once we have let go.
 */
void repair_exec(const struct tracee *tracee, const struct registers *registers);

/* A traced thread is woken even by a signal that it ignores. */
bool signal_is_ignored(const struct tracee *tracee, int number);
bool signal_is_pending(const struct tracee *tracee);

#endif
