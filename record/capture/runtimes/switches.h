/*
 * switches: the environment variables that make runtimes name their generated code, for --jit.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_SWITCHES_H
#define RECORD_CAPTURE_RUNTIMES_SWITCHES_H

#include <stdbool.h>

/* Sets them in this process, for a command to inherit. What the user has set stays, and wins. */
void switches_set(void);
bool switches_are_set(void);

#endif
